-- The Boston store has a database of its own. It could as well be on another server.
CREATE DATABASE boston;
\connect boston
CREATE EXTENSION dbqueue;
\connect postgres
-- This database becomes the catalog of the domain, and learns how to reach each site.
CREATE SERVER hq FOREIGN DATA WRAPPER dbqueue OPTIONS (host :'host', port :'port', dbname 'postgres');
CREATE SERVER boston FOREIGN DATA WRAPPER dbqueue OPTIONS (host :'host', port :'port', dbname 'boston');
CREATE USER MAPPING FOR CURRENT_USER SERVER boston;
SELECT dbqueue.create_domain('retail', 'hq'), dbqueue.create_data_source('boston');
-- Boston's queue and transfer are defined here, and made there by one call.
SELECT dbqueue.create_queue('boston:till', '{takeorder}', layout => 'visible', role => 'source');
SELECT dbqueue.create_transfer('boston_to_manufacture', 'boston:till', 'hq:manufacture');
SELECT data_source, action, kind, entity, error IS NOT NULL AS is_left_to_do FROM dbqueue.implement();
