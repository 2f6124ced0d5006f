#include "core/compat.h"

#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_proc.h"
#include "executor/execdesc.h"
#include "nodes/nodeFuncs.h"
#include "storage/proc.h"
#include "tcop/pquery.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "core/idle_snapshot.h"

/*
 * Could the function read a table? Any user's function could, and so could a built-in one that is
 * not parallel safe, since those that run queries are marked so.
 */
static bool
function_may_read(Oid function, void *context)
{
	return function >= FirstGenbkiObjectId || func_parallel(function) != PROPARALLEL_SAFE;
}

/* Making a value of a user's type may run the checks of a domain. */
static bool
expression_may_read(Node *node, void *context)
{
	if (node == NULL || IsA(node, Var))
		return false;
	if (check_functions_in_node(node, function_may_read, NULL) || IsA(node, CoerceToDomain) ||
		(IsA(node, FuncExpr) && exprType(node) >= FirstGenbkiObjectId))
		return true;
	return expression_tree_walker(node, expression_may_read, NULL);
}

/* Does the plan do nothing but return, filter, sort, limit or aggregate the rows of this call? */
static bool
is_call_alone(const Plan *plan, const Node *call)
{
	/* SELECT call(), where a call that returns a set has an empty row beneath it. */
	if (list_length(plan->targetlist) == 1 &&
		(Node *) linitial_node(TargetEntry, plan->targetlist)->expr == call)
	{
		const Plan *row = IsA(plan, ProjectSet) ? plan->lefttree : plan;

		return IsA(row, Result) && row->lefttree == NULL;
	}
	if (expression_may_read((Node *) plan->targetlist, NULL) ||
		expression_may_read((Node *) plan->qual, NULL))
		return false;
	if (IsA(plan, Agg) || IsA(plan, Limit) || IsA(plan, Sort))
		return is_call_alone(plan->lefttree, call);
	if (!IsA(plan, FunctionScan))
		return false;

	List *functions = ((const FunctionScan *) plan)->functions;

	return list_length(functions) == 1 &&
		   linitial_node(RangeTblFunction, functions)->funcexpr == call;
}

/*
 * Only the client's protocol makes a portal with no name, so no function or SQL cursor lies between
 * the client and this statement.
 */
static bool
is_statement_alone(FunctionCallInfo call)
{
	const QueryDesc *query = ActivePortal != NULL ? ActivePortal->queryDesc : NULL;

	return query != NULL && ActivePortal->name[0] == '\0' &&
		   query->snapshot == GetActiveSnapshot() && query->plannedstmt->subplans == NIL &&
		   is_call_alone(query->plannedstmt->planTree, call->flinfo->fn_expr);
}

/*
 * Clears the two xmins, as PostgreSQL does when its last snapshot is released. The next snapshot
 * sets them again.
 */
bool
idle_snapshot_give_up(FunctionCallInfo call)
{
	/* First, since its lookups may take a catalog snapshot. */
	bool is_unused = !IsolationUsesXactSnapshot() && is_statement_alone(call);

	InvalidateCatalogSnapshot();
	if (!is_unused || !ThereAreNoPriorRegisteredSnapshots())
		return false;
	MyProc->xmin = TransactionXmin = InvalidTransactionId;
	return true;
}
