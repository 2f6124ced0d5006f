// The exception of dbqueue.hpp, and the calls into the C library that throw it.
#ifndef DBQUEUE_ERROR_HPP
#define DBQUEUE_ERROR_HPP

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>

#include <dbqueue.h>

namespace dbqueue
{

// what() is the message.
class Error : public std::runtime_error
{
public:
	Error(const std::string &code, const std::string &message, const std::string &detail_text = {},
		  const std::string &hint_text = {})
		: std::runtime_error(message),
		  fields_(std::make_shared<const Fields>(Fields{code, detail_text, hint_text}))
	{
	}

	explicit Error(const dbqueue_error &error)
		: Error(error.sqlstate, error.message, error.detail, error.hint)
	{
	}

	// These also stand in for moves, so that no Error is ever without its fields.
	Error(const Error &) noexcept = default;
	Error &operator=(const Error &) noexcept = default;

	// Five characters. The class "08" means that the connection has failed or is closed.
	const std::string &sqlstate() const noexcept
	{
		return fields_->sqlstate;
	}

	// These two may be empty.
	const std::string &detail() const noexcept
	{
		return fields_->detail;
	}

	const std::string &hint() const noexcept
	{
		return fields_->hint;
	}

private:
	struct Fields
	{
		std::string sqlstate;
		std::string detail;
		std::string hint;
	};

	// Shared, because copying an exception must not throw.
	std::shared_ptr<const Fields> fields_;
};

// Nothing in this namespace is part of the interface.
namespace internal
{

// Calls a function of dbqueue.h, with its last argument added, and throws if it fails.
template <class Function, class... Values>
auto
call(Function function, Values... values)
{
	dbqueue_error error;
	auto returned = function(values..., &error);
	bool has_failed;

	if constexpr (std::is_pointer_v<decltype(returned)>)
		has_failed = returned == nullptr;
	else
		has_failed = returned < 0;
	if (has_failed)
		throw Error(error);
	return returned;
}

// C would cut the text short at a zero byte, and so act on something else than was meant.
inline const char *
c_text(const std::string &text)
{
	if (text.find('\0') != std::string::npos)
		throw Error("22021", "text must not contain a zero byte");
	return text.c_str();
}

inline const char *
c_text(const std::optional<std::string> &text)
{
	return text ? c_text(*text) : nullptr;
}

inline std::optional<std::string>
optional_text(const char *text)
{
	return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
}

// What an object owns or shares. Using one that has been moved from throws.
template <class Pointer>
auto &
held(const Pointer &pointer)
{
	if (!pointer)
		throw Error("55000", "the object has been moved from");
	return *pointer;
}

} // namespace internal
} // namespace dbqueue

#endif
