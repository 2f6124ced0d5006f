// Types for tsc: the answers of the console's routes, forms and pages, and the two libraries that
// index.html loads as globals.

type Value = string | number | boolean | null | string[];
type Options = Record<string, Value>;
type Row = Record<string, string | null>;
type Child = Node | string | number | null | undefined | false | Child[];

/** A call of an SQL function, as /api/preview and /api/act take it. */
interface Call {
	function: string;
	arguments: Options;
	/** Only for define: whether the entity must be new, or else must exist already. */
	creates?: boolean;
	/** The call is refused unless its result is this text. */
	returns?: string;
}

/** What queries/inventory.sql says of one thing. */
interface Entry {
	kind: string;
	id: string;
	options: Options;
	/** The key of the thing with which it would go. */
	part_of?: string;
	is_plan?: boolean;
	is_elsewhere?: boolean;
	is_pending?: boolean;
	is_paused?: boolean;
	messages?: string;
	leased?: string;
	is_estimated?: boolean;
	/** How many messages have been enqueued since the server started. */
	arrivals?: string;
	backlog?: string;
	held?: string;
	/** The first few messages of a job. */
	first?: { msg_no: string; due?: string; body: string }[];
}

type Inventory = Record<string, Entry>;
type Changes = Record<string, { before: Entry | null; after: Entry | null }>;
type Losses = Record<string, { before: Entry; after: Entry | null }>;

/** The request of /api/act; see actions/act.h. */
interface Act {
	calls: Call[];
	expected: Record<string, Partial<Entry>>;
	accepted?: string[];
	locks?: string[];
	scope?: string;
	is_rehearsal?: boolean;
	keeps_snapshot?: boolean;
}

interface Notice {
	severity: string;
	message: string;
	detail: string | null;
	hint: string | null;
}

/** The answer of /api/act. */
interface ActReport {
	is_committed: boolean;
	results: Row[][];
	notices: Notice[];
	changes: Changes;
}

interface Queue {
	/** The OID of its table, or the id of its plan. */
	id: string;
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
	retrying?: number | null;
	taken?: number | null;
	lease_age?: number | null;
	failed?: number | null;
	dead_lettered?: number | null;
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
	recovered_at?: string | null;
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
	processes: Process[];
	/** It is another data source's "default", of which the catalog has no plan. */
	is_implied?: boolean;
}

interface Process {
	instance: number;
	pid: number | null;
	state: string;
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
	data_source: string;
	is_plan: boolean;
	implemented: boolean;
	operations: string[];
	enabled?: boolean;
	owner?: string;
	columns?: string[] | null;
	key_columns?: string[] | null;
	condition?: string | null;
	skip_unchanged?: boolean;
	transaction_header?: boolean;
}

interface Backfill {
	capture: string;
	state: string;
	rows_read: number;
	rows_sent: number;
	estimated_rows: number | null;
	started_at: string;
	updated_at: string;
	finished_at: string | null;
	pid: number | null;
	waiting_for: string | null;
}

interface Listener {
	publisher: string;
	listener: string;
	confirmed: number;
	backlog: number | null;
	age: number | null;
	failed: number;
	connected?: boolean;
}

interface Scheduler {
	worker_group: string;
	qtm: string;
	weight: number;
	active: boolean;
}

interface Server {
	name: string;
	options: Record<string, string | undefined>;
	login: string | null;
}

/** A definition that waits for Implement. */
interface Plan {
	id: string;
	data_source: string;
	kind: string;
	name: string;
	is_dropped: boolean;
	is_forced: boolean;
	is_paused: boolean | null;
	error: string | null;
}

interface Problem {
	/** Only for another data source's. */
	data_source?: string;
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

/** A row of /api/sites. Its queues and services are rows of that data source's own views. */
interface SiteReport {
	data_source: string;
	state: string;
	problems: Problem[];
	queues: (Partial<Queue> & { name: string })[];
	services: (Partial<Service> & { name: string })[];
	qtms: (Process & { name: string })[];
}

/** A report, indexed by name. */
interface Site {
	state: string;
	time: number;
	queues: Map<string, Partial<Queue>>;
	services: Map<string, Partial<Service>>;
	qtms: Map<string, Process[]>;
	/** The report before it, for rates. */
	earlier?: Site;
}

/** The answer of /api/state. */
interface State {
	time: number;
	database: string;
	user: string;
	time_zone: string;
	encoding: string;
	is_catalog: boolean;
	is_copy: boolean;
	/** False while the extension is at version 0.1.0. */
	is_updated: boolean;
	data_sources: DataSource[];
	queues: Queue[];
	services: Service[];
	types: MessageType[];
	qtms: Qtm[];
	captures: Capture[];
	backfills: Backfill[];
	listeners: Listener[];
	schedulers: Scheduler[];
	servers: Server[];
	pending: Plan[];
	token_groups: { name: string; tokens: number; held: number }[];
	workers: {
		worker_group: string;
		worker: string;
		tasks: number | null;
		weight: number;
		holding: number;
		connected: boolean;
		done: number;
		failed: number;
	}[];
	tokens: { token_group: string; instance: string; pid: number; exact_fence: string; since: string }[];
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
	state: string | null;
	body: string;
	/** Of a dead letter. `home` is where a redrive would send it. */
	reason?: string | null;
	dead_error?: string | null;
	dead_from?: string | null;
	dead_service?: string | null;
	dead_at?: string | null;
	home?: string | null;
	/** Of a message in a history. */
	finished_at?: string;
	result?: string | null;
}

/** A dead letter, as a redrive needs it. */
type Letter = [msg_no: string, home: string | null, msg_time: string];

interface KeyRow {
	key: string | null;
	waiting: number;
	in_flight: number;
	age: number | null;
	blocked_by: string | null;
	state: string | null;
	last_error: string | null;
}

interface JobRow {
	msg_no: string;
	state: string;
	attempts: number;
	due: string | null;
	last_error: string | null;
	result: string | null;
	finished_at: string | null;
}

interface EventRow {
	at: string;
	login: string | null;
	role: string | null;
	entity: string;
	action: string;
	detail: string | null;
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
	/** If not, it is hidden and has no value. */
	isShown?: (values: Options) => boolean;
	/** If not, it is hidden for as long as it is left alone. */
	matters?: (values: Options) => boolean;
	/** Gives what is sent in place of what has been typed. */
	convert?: (values: Options) => Value;
	/** Says how the database reads what has been typed. */
	explain?: (values: Options) => Promise<string>;
}

/** A row of the view dbqueue.options, as /api/options gives it. */
interface OptionDescription {
	kind: string;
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
interface Look extends Partial<Pick<Field, 'label' | 'example' | 'note' | 'value' | 'isShown' | 'matters' | 'explain'>> {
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
	/** The keys of the entries that it is about, and in what each must stay as it was shown. */
	subjects?: Record<string, ('id' | 'options')[]>;
	/** The subjects that the person has allowed to change. */
	waives?: (values: Options) => string[];
	/** The ids that the page has shown for some of them. */
	known?: Record<string, string | undefined>;
	/** The entries, if the form has fetched them itself. */
	shown?: Inventory;
	/** The keys of what it drops, and of the queues that it empties. */
	removes?: string[];
	empties?: string[];
	/** How much of the inventory is compared before and after; by default, only the subjects. */
	scope?: 'entities' | 'dependents';
	/** Whether it asks again before it removes or changes anything that it has not shown. */
	checksLosses?: boolean;
	/** The plans that it removes are forgotten, and not carried out as drops. */
	forgetsSites?: boolean;
	/** It acts at another data source, where a rollback here undoes nothing. */
	reachesSites?: boolean;
	/** Its outcome is the only copy of something, so it is shown even if the commit stays in doubt. */
	yieldsOnlyCopy?: boolean;
	summary?: (shown: Inventory, values: Options) => Child;
	caution?: (values: Options) => string | false;
	/** Throws an Error that says what is wrong with the values. */
	calls: (values: Options, shown: Inventory) => Call[];
	outcome: (report: ActReport, values: Options) => Outcome;
}

/** A string is a brief notice. With a keeper, the content is the only copy of something. */
type Outcome = string | { content: Child; keeper?: (onKept: () => void) => HTMLElement };

/** A column of a table. With `sortsBy`, its title is a button. */
type Column<T> = [title: Child, cell: (row: T) => Child, style?: string, sortsBy?: (row: T) => string | number | null | undefined];

interface Page {
	title: string;
	render: () => Child;
	/** Fetches what the page needs beyond the state. */
	refresh?: (hasChanged: boolean) => Promise<void>;
	/** Whether it calls `refresh` itself when it is first drawn. */
	fetchesAtOnce?: boolean;
	/** Follows a change in the address that comes after the page's first argument. */
	steer?: (...rest: string[]) => void;
	leave?: () => void;
}

/** One of the views on a queue's page. */
interface Tab {
	render: (queue: Queue) => Child;
	refresh: (hasChanged: boolean) => unknown;
	stop: () => void;
}

interface Charts {
	element: HTMLElement;
	refresh(): Promise<void>;
	destroy(): void;
}

interface LineChart {
	data: { datasets: object[] };
	options: object;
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
