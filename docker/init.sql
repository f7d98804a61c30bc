CREATE EXTENSION ship_sync;

-- With no password given, the role cannot log in from another host.
\set password ''
\getenv password SHIP_NODE_PASSWORD
CREATE ROLE ship_node LOGIN REPLICATION PASSWORD :'password' IN ROLE ship_fanout;
