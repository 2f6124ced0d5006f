// Administration. The functions are named as those in SQL.
#ifndef DBQUEUE_ADMIN_HPP
#define DBQUEUE_ADMIN_HPP

#include "connection.hpp"
#include "time.hpp"

namespace dbqueue
{

// A named argument of an SQL function, in its text form. No value is SQL's NULL.
struct Argument
{
	std::string name;
	std::optional<std::string> value;
};

using Arguments = std::vector<Argument>;

enum class Change
{
	unchanged = DBQUEUE_UNCHANGED,
	created = DBQUEUE_CREATED,
	altered = DBQUEUE_ALTERED
};

// A row of domain_health.
struct Problem
{
	std::string data_source;
	std::string entity;
	std::string severity;
	std::string problem;
	std::string remedy;
};

// Where a function takes `more`, that holds the further arguments of the SQL function.
class Admin
{
public:
	explicit Admin(Connection &connection) : session_(connection.session_)
	{
	}

	// Makes the entity, or brings it into line with the options, which are a JSON object.
	Change define(const std::string &kind, const std::string &name,
				  const std::string &options = "{}")
	{
		return static_cast<Change>(run(dbqueue_define, kind, name, options));
	}

	void set_option(const std::string &kind, const std::string &name, const std::string &option,
					const std::optional<std::string> &value)
	{
		run(dbqueue_set_option, kind, name, option, value);
	}

	void create_message_type(const std::string &name, const std::string &columns,
							 const Arguments &more = {})
	{
		run(dbqueue_create_message_type, name, columns, c_list(more).data());
	}

	void create_queue(const std::string &name, const Arguments &more = {})
	{
		run(dbqueue_create_queue, name, c_list(more).data());
	}

	void create_transfer(const std::string &name, const std::string &source,
						 const std::string &target, const Arguments &more = {})
	{
		run(dbqueue_create_transfer, name, source, target, c_list(more).data());
	}

	void create_cron(const std::string &name, const std::string &queue, const std::string &cron,
					 const Arguments &more = {})
	{
		run(dbqueue_create_cron, name, queue, cron, c_list(more).data());
	}

	void create_subscription(const std::string &name, const std::string &queue,
							 const Arguments &more = {})
	{
		run(dbqueue_create_subscription, name, queue, c_list(more).data());
	}

	void drop_queue(const std::string &name, const Arguments &more = {})
	{
		run(dbqueue_drop_queue, name, c_list(more).data());
	}

	void drop_service(const std::string &service, const Arguments &more = {})
	{
		run(dbqueue_drop_service, service, c_list(more).data());
	}

	void pause(const std::string &service)
	{
		run(dbqueue_pause, service);
	}

	void resume(const std::string &service)
	{
		run(dbqueue_resume, service);
	}

	// Returns the number of the first message that will come again, or none if nothing has moved.
	std::optional<std::int64_t> rewind_to(const std::string &service, const Time &at)
	{
		const std::int64_t no = run(dbqueue_rewind_to, service, at.text());

		return no != 0 ? std::optional(no) : std::nullopt;
	}

	void rewind_listener(const std::string &publisher, const std::string &listener,
						 std::int64_t msg_no)
	{
		run(dbqueue_rewind_listener, publisher, listener, msg_no);
	}

	void skip_message(const std::string &service, std::int64_t msg_no)
	{
		run(dbqueue_skip_message, service, msg_no);
	}

	// Commits each batch, so no transaction may be open.
	void backfill(const std::string &capture, int batch_size = 1000)
	{
		run(dbqueue_backfill, capture, batch_size);
	}

	void take_over_domain()
	{
		run(dbqueue_take_over_domain);
	}

	// The times are in ISO 8601. The zone is by default the connection's, and `after` is now.
	std::vector<std::string> cron_times(const std::string &cron,
										const std::optional<std::string> &time_zone = {},
										const std::optional<Time> &after = {}, int count = 5)
	{
		if (count == 0)
			return {};
		return first_column(
			Result(run(dbqueue_cron_times, cron, time_zone, internal::c_time(after), count)));
	}

	// The whole topology, as SQL statements.
	std::vector<std::string> definitions()
	{
		return first_column(Result(run(dbqueue_definitions)));
	}

	// Empty if all is well. In C a wait of zero would mean the default, so the shortest stands in.
	std::vector<Problem> domain_health(Duration wait = std::chrono::seconds(5))
	{
		const Result result(run(dbqueue_domain_health, std::max(wait, Duration(1)).count()));
		std::vector<Problem> problems;

		problems.reserve(static_cast<std::size_t>(result.rows()));
		for (int row = 0; row < result.rows(); row++)
		{
			const auto text = [&](const char *column)
			{ return result.get(row, column).value_or(""); };

			problems.push_back({text("data_source"), text("entity"), text("severity"),
								text("problem"), text("remedy")});
		}
		return problems;
	}

	// Calls any function of schema dbqueue.
	Result call(const std::string &function, const Arguments &arguments = {})
	{
		return Result(run(dbqueue_call, function, c_list(arguments).data()));
	}

	// Reads any view of schema dbqueue.
	Result view(const std::string &name)
	{
		return Result(run(dbqueue_view, name));
	}

private:
	// It points into its argument.
	static std::vector<dbqueue_argument> c_list(const Arguments &arguments)
	{
		std::vector<dbqueue_argument> list;

		list.reserve(arguments.size() + 1);
		for (const Argument &argument : arguments)
			list.push_back({internal::c_text(argument.name), internal::c_text(argument.value)});
		list.push_back({nullptr, nullptr});
		return list;
	}

	// Numbers and pointers are passed as they are.
	template <class Value>
	static auto c_value(const Value &value)
	{
		if constexpr (std::is_scalar_v<Value>)
			return value;
		else
			return internal::c_text(value);
	}

	static std::vector<std::string> first_column(const Result &result)
	{
		std::vector<std::string> texts;

		texts.reserve(static_cast<std::size_t>(result.rows()));
		for (int row = 0; row < result.rows(); row++)
			texts.push_back(result.get(row, 0).value_or(""));
		return texts;
	}

	template <class Returned, class... Parameters, class... Values>
	Returned run(Returned (*function)(Parameters...), const Values &...values)
	{
		return internal::call(function, internal::held(session_).conn(), c_value(values)...);
	}

	std::shared_ptr<internal::Session> session_;
};

} // namespace dbqueue

#endif
