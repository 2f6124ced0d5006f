// Lengths of time and points in time, as dbqueue.hpp takes them.
#ifndef DBQUEUE_TIME_HPP
#define DBQUEUE_TIME_HPP

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <utility>

#include "error.hpp"

namespace dbqueue
{

// A wait or a delay that is negative counts as zero.
using Duration = std::chrono::milliseconds;

// As a time to wait.
inline constexpr Duration forever = Duration::max();

// A time of the system's clock, or the text of a timestamptz, such as a Message's `time`.
class Time
{
public:
	Time(std::string timestamptz) : text_(std::move(timestamptz))
	{
	}

	Time(const char *timestamptz) : text_(timestamptz)
	{
	}

	template <class Unit>
	Time(std::chrono::time_point<std::chrono::system_clock, Unit> point)
	{
		// Rounding up keeps a job from running early. The seconds come off first, since the whole
		// may be too large for a finer unit.
		const auto whole = std::chrono::floor<std::chrono::seconds>(point.time_since_epoch());
		const auto fraction =
			std::chrono::ceil<std::chrono::microseconds>(point.time_since_epoch() - whole).count();

		format(static_cast<std::time_t>(whole.count() + fraction / 1000000),
			   static_cast<int>(fraction % 1000000));
	}

	const std::string &text() const noexcept
	{
		return text_;
	}

private:
	void format(std::time_t seconds, int microseconds)
	{
		std::tm utc{};
		char buffer[96];

		if (gmtime_r(&seconds, &utc) == nullptr || utc.tm_year < 1 - 1900 ||
			utc.tm_year > 9999 - 1900)
			throw Error("22008", "a time must be from the year 1 to 9999");
		std::snprintf(buffer, sizeof(buffer), "%04d-%02d-%02dT%02d:%02d:%02d.%06d+00:00",
					  utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min,
					  utc.tm_sec, microseconds);
		text_ = buffer;
	}

	std::string text_;
};

namespace internal
{

inline const char *
c_time(const std::optional<Time> &time)
{
	return time ? c_text(time->text()) : nullptr;
}

// In C, -1 would mean for ever, or a backoff. A deadline that has just passed must not.
inline std::int64_t
c_delay(Duration delay) noexcept
{
	return std::max(delay, Duration::zero()).count();
}

inline int
c_socket_wait(Duration wait) noexcept
{
	return wait == forever ? DBQUEUE_FOREVER
						   : static_cast<int>(std::min<std::int64_t>(c_delay(wait), INT_MAX));
}

// In C, zero would mean the default, or no limit at all.
inline std::int64_t
c_period(const std::optional<Duration> &period, const char *name)
{
	if (period && *period <= Duration::zero())
		throw Error("22023", std::string(name) + " must be longer than zero");
	return period.value_or(Duration::zero()).count();
}

} // namespace internal
} // namespace dbqueue

#endif
