-- No password is ever copied, so the site gets its user mapping by hand.
\connect boston
CREATE USER MAPPING FOR CURRENT_USER SERVER hq;
SELECT dbq.enq_till('Silva', 1238, 'kettle', 29.00);
