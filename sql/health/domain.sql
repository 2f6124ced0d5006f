-- Health rows for a copy of a catalog or a site, and for definitions that have lost their owner.

CREATE FUNCTION dbqueue._membership_health()
RETURNS TABLE (entity text, severity text, problem text, remedy text)
LANGUAGE sql
BEGIN ATOMIC
	SELECT 'domain ' || s.domain, 'warning',
		   CASE WHEN s.is_catalog THEN 'this database counts as a copy of the catalog, so it administers no site'
		   ELSE 'this database counts as a copy of a site, so the catalog cannot change it' END,
		   format('If it is the original, or is to replace it, run %sSELECT dbqueue.take_over_domain().',
				  'DROP SUBSCRIPTION ' || quote_ident(dbqueue._feeding_subscription()) || '; ')
	FROM dbqueue._site s WHERE dbqueue._is_copy()
	UNION ALL
	SELECT p.kind || ' ' || p.name, 'warning',
		   'its owner is gone, so only a superuser can change it, and dbqueue.implement() leaves it alone',
		   'As a superuser, drop it, or run SELECT dbqueue.take_over_domain() to become its owner. '
		   'That superuser needs a user mapping for the site, and can then run SELECT * FROM dbqueue.implement().'
	FROM dbqueue._possessions p WHERE NOT p.is_dropped AND dbqueue._holder(p.owner, p.deed) IS NULL;
END;
