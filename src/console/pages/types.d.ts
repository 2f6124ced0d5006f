// Types for tsc: the answers of the console's routes, forms and pages, and the two libraries that
// index.html loads as globals.

type Value = string | number | boolean | null | string[];
type Options = Record<string, Value>;
type Row = Record<string, string | null>;
type Child = Node | string | number | null | undefined | false | Child[];

/** A call of an SQL function, as /api/preview and /api/run take it. */
interface Call {
	function: string;
	arguments: Options;
	/** Only for define: whether the entity must be new, or else must exist already. */
	creates?: boolean;
}

interface Queue {
	name: string;
	address: string;
	layout: string;
	role: string;
	message_types: string[];
	implemented: boolean;
	ready: number | null;
	delayed: number | null;
	leased: number | null;
	age: number | null;
	enqueued: number | null;
	dequeued: number | null;
	size: number | null;
	estimated: boolean | null;
	options: Options;
}

interface Service {
	name: string;
	kind: string;
	data_source: string;
	qtm: string | null;
	source: string;
	target: string | null;
	state: string | null;
	backlog: number | null;
	age: number | null;
	delivered: number | null;
	last_error: string | null;
	next_run: string | null;
	implemented: boolean;
	options: Options | null;
}

interface MessageType {
	name: string;
	fields: { name: string; type: string; is_required: boolean }[];
}

interface Qtm {
	name: string;
	instances: number;
	tokens: number;
	is_stopped: boolean;
	implemented: boolean;
	processes: { instance: number; pid: number | null; state: string }[];
}

interface DataSource {
	name: string;
	domain: string;
	server: string | null;
	is_local: boolean;
	is_foreign: boolean;
}

interface Capture {
	name: string;
	source_table: string;
	queue: string;
	operations: string[];
	enabled: boolean;
}

interface Problem {
	entity: string;
	severity: string;
	problem: string;
	remedy: string | null;
}

/** A row of /api/domain: how one entity of some data source is doing. */
interface Status {
	data_source: string;
	entity: string;
	kind: string;
	state: string;
	backlog: number | null;
	age: number | null;
	problem: string | null;
}

/** The answer of /api/state. */
interface State {
	time: number;
	database: string;
	user: string;
	is_catalog: boolean;
	data_sources: DataSource[];
	queues: Queue[];
	services: Service[];
	types: MessageType[];
	qtms: Qtm[];
	captures: Capture[];
	listeners: {
		publisher: string;
		listener: string;
		confirmed: number;
		backlog: number | null;
		age: number | null;
	}[];
	workers: {
		worker_group: string;
		worker: string;
		tasks: number;
		weight: number;
		holding: number;
		connected: boolean;
		done: number;
		failed: number;
	}[];
	tokens: { token_group: string; instance: string; pid: number; fence: number; since: string }[];
	health: Problem[];
}

interface Message {
	msg_no: string;
	msg_id: string;
	msg_type: string;
	msg_subject: string | null;
	msg_priority: number;
	msg_time: string;
	msg_sender: string;
	msg_origin: string | null;
	msg_due: string | null;
	msg_expires: string | null;
	msg_attempts: number;
	msg_headers?: string | null;
	msg_holder?: string | null;
	msg_error?: string | null;
	reason?: string | null;
	state: string | null;
	body: string;
}

/** One control of a form. Without a `kind` it is a line of text. */
interface Field {
	name: string;
	label: string;
	kind?: 'integer' | 'flag' | 'choice' | 'choices' | 'list' | 'lines' | 'password';
	value?: Value;
	/** The server's default, which the SQL leaves out. */
	usual?: Value;
	/** Whether it may be left empty even though it has a usual value. */
	isNullable?: boolean;
	choices?: string[];
	example?: string;
	help?: string;
	/** A second line, below the help. */
	note?: string;
	isRequired?: boolean;
	isAdvanced?: boolean;
	isShown?: (values: Options) => boolean;
}

/** A row of the view dbqueue.options, as /api/options gives it. */
interface OptionDescription {
	name: string;
	type: string;
	default: Value;
	choices: string[] | null;
	required: boolean;
	changeable: boolean;
	nullable: boolean;
	help: string;
	/** Whether the kind's create_ function has an argument of this name. */
	is_argument: boolean;
}

/** How an option's field is presented. An option that has no look gets a plain field. */
interface Look extends Partial<Pick<Field, 'label' | 'example' | 'note' | 'value' | 'isShown'>> {
	/** What a picker offers, such as the names of the queues that exist. */
	offers?: string[];
	/** The field is not put under "More options", although it is optional. */
	isBasic?: boolean;
	/** In a form that creates, the field follows the name. The others keep the server's order. */
	isFirst?: boolean;
	/** The value may have several lines. */
	isLong?: boolean;
}

type Looks = Record<string, Look>;

interface Form {
	title: string;
	about?: string;
	verb?: string;
	isDangerous?: boolean;
	fields: Field[];
	/** Throws an Error that says what is wrong with the values. */
	calls: (values: Options) => Call[];
	/** What to show after success. A string appears as a brief notice, and anything else in a dialog. */
	outcome?: (rows: Row[], values: Options) => Child;
}

interface Page {
	title: string;
	render: () => Child;
	/** Fetches what the page needs beyond the state. */
	refresh?: (hasChanged: boolean) => Promise<void>;
	leave?: () => void;
}

interface LineChart {
	data: { datasets: { data: { x: number; y: number | null }[] }[] };
	options: { scales: { x: { min?: number; max?: number } } };
	update(): void;
	destroy(): void;
}

interface LayoutGraph {
	setGraph(options: object): void;
	setNode(id: string, box: object): void;
	setParent(id: string, parent: string): void;
	setEdge(from: string, to: string, options: object): void;
	graph(): { width: number; height: number };
	node(id: string): { x: number; y: number; width: number; height: number };
	edge(from: string, to: string): { points: { x: number; y: number }[] };
}

declare const Chart: new (canvas: HTMLCanvasElement, configuration: object) => LineChart;
declare const dagre: {
	graphlib: { Graph: new (options: object) => LayoutGraph };
	layout(graph: LayoutGraph): void;
};
