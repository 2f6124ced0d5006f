// The rows that a statement has returned.
#ifndef DBQUEUE_RESULT_HPP
#define DBQUEUE_RESULT_HPP

#include "error.hpp"

namespace dbqueue
{

// Rows and columns count from 0. Values are in their text form.
class Result
{
public:
	// Takes over the result.
	explicit Result(PGresult *result) noexcept : result_(result, PQclear)
	{
	}

	int rows() const noexcept
	{
		return PQntuples(native());
	}

	int columns() const noexcept
	{
		return PQnfields(native());
	}

	// SQL's NULL gives no value.
	std::optional<std::string> get(int row, int column) const
	{
		if (row < 0 || row >= rows())
			throw Error("22023", "the result has no row " + std::to_string(row));
		if (column < 0 || column >= columns())
			throw Error("42703", "the result has no column " + std::to_string(column));
		if (PQgetisnull(native(), row, column) != 0)
			return std::nullopt;
		return PQgetvalue(native(), row, column);
	}

	std::optional<std::string> get(int row, const std::string &column) const
	{
		const int number = PQfnumber(native(), internal::c_text(column));

		if (number < 0)
			throw Error("42703", "the result has no column \"" + column + "\"");
		return get(row, number);
	}

	// For libpq's functions. It still belongs to this object.
	PGresult *native() const noexcept
	{
		return result_.get();
	}

private:
	std::unique_ptr<PGresult, void (*)(PGresult *)> result_;
};

} // namespace dbqueue

#endif
