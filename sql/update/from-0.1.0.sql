-- What 0.1.0 has stored, made ready for the install script's parts to run over it.

-- The parts make these again.
DROP EVENT TRIGGER dbqueue_capture_maker;
DELETE FROM dbqueue._service_kind;
