-- Whether this login has since dropped something that creations.sql did not see.
\if :is_updated
SELECT EXISTS (SELECT FROM dbqueue._creations c
			   WHERE c.is_own_drop AND c.dropped_at > (SELECT max(t) FROM unnest($1::timestamptz[]) t) AND c.at <> ALL ($1))
\else
SELECT $1::timestamptz[] IS NULL
\endif
