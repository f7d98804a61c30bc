-- What the fanout calls to keep behind the synchronous standbys, and never to count as one.

CREATE FUNCTION ship.confirmed() RETURNS bigint[]
  LANGUAGE c AS 'MODULE_PATHNAME', 'confirmed_wrapper';

CREATE FUNCTION ship.stay_asynchronous() RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'stay_asynchronous_wrapper';
