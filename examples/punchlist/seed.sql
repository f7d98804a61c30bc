-- Three crews. Ana and Ben share the first, whose van holds one door closer.
INSERT INTO crews (id, name) VALUES
  ('c0000000-0000-4000-8000-000000000001', 'Harbor Finish'),
  ('c0000000-0000-4000-8000-000000000002', 'Ridgeline Electric'),
  ('c0000000-0000-4000-8000-000000000003', 'Millbrook Plumbing');

INSERT INTO crew_members (crew_id, user_id)
SELECT crews.id, member.user_id
FROM (VALUES
  ('Harbor Finish', 'ana'),
  ('Harbor Finish', 'ben'),
  ('Ridgeline Electric', 'cleo'),
  ('Millbrook Plumbing', 'dara')
) AS member (crew, user_id)
JOIN crews ON crews.name = member.crew;

INSERT INTO projects (id, crew_id, code, client_name)
SELECT md5(project.code)::uuid, crews.id, project.code, project.client_name
FROM (VALUES
  ('Harbor Finish', 'HF-112', 'Pier Street Dental'),
  ('Harbor Finish', 'HF-118', 'Alder Court Apartments'),
  ('Harbor Finish', 'HF-121', 'Northgate Library'),
  ('Ridgeline Electric', 'RE-204', 'Summit Climbing Gym'),
  ('Ridgeline Electric', 'RE-209', 'Larch Lane Bakery'),
  ('Millbrook Plumbing', 'MP-37', 'Weir Road Primary School')
) AS project (crew, code, client_name)
JOIN crews ON crews.name = project.crew;

INSERT INTO items (id, project_id, sort_key, title, status)
SELECT md5(item.code || item.sort_key)::uuid, projects.id, item.sort_key, item.title, item.status::item_status
FROM (VALUES
  ('HF-112', 'a0', 'Front door slams shut', 'open'),
  ('HF-112', 'a1', 'Staff room door does not latch', 'open'),
  ('HF-112', 'a2', 'Touch up paint behind reception', 'done'),
  ('HF-112', 'a3', 'Replace stained ceiling tile in surgery 2', 'open'),
  ('HF-112', 'a4', 'Seal the X-ray room threshold after the floor cures', 'blocked'),
  ('HF-112', 'a5', 'Cabinet door rubs in the sterilisation room', 'open'),
  ('HF-112', 'a6', 'Caulk the waiting room skirting', 'done'),
  ('HF-118', 'a0', 'Unit 3B: closet door is off its track', 'open'),
  ('HF-118', 'a1', 'Unit 4A: regrout the shower niche', 'blocked'),
  ('HF-118', 'a2', 'Lobby: tighten the handrail brackets', 'done'),
  ('HF-118', 'a3', 'Stair 2: fit the missing door stop', 'open'),
  ('HF-121', 'a0', 'Level the shelves in the reading room', 'open'),
  ('HF-121', 'a1', 'Patch the wall by the returns slot', 'open'),
  ('RE-204', 'a0', 'Label the circuits in panel B', 'open'),
  ('RE-204', 'a1', 'Exit sign flickers above the bouldering wall', 'open'),
  ('RE-204', 'a2', 'Test the emergency lights', 'done'),
  ('RE-209', 'a0', 'Oven isolator awaits inspection', 'blocked'),
  ('RE-209', 'a1', 'Fit a GFCI outlet by the prep sink', 'open'),
  ('MP-37', 'a0', 'Drinking fountain drips in the east hall', 'open'),
  ('MP-37', 'a1', 'Insulate the boiler room pipes', 'done'),
  ('MP-37', 'a2', 'Art room sink drains slowly', 'open')
) AS item (code, sort_key, title, status)
JOIN projects ON projects.code = item.code;

INSERT INTO stock (id, crew_id, sku, on_hand)
SELECT md5(part.sku)::uuid, crews.id, part.sku, part.on_hand
FROM (VALUES
  ('Harbor Finish', 'Door closer', 1),
  ('Harbor Finish', 'Ceiling tile', 12),
  ('Harbor Finish', 'Cabinet hinge', 8),
  ('Harbor Finish', 'Silicone tube', 5),
  ('Ridgeline Electric', 'GFCI outlet', 6),
  ('Ridgeline Electric', 'Exit sign driver', 2),
  ('Millbrook Plumbing', 'Tap cartridge', 4),
  ('Millbrook Plumbing', 'Bottle trap', 3)
) AS part (crew, sku, on_hand)
JOIN crews ON crews.name = part.crew;

-- The first crew's template, with a field of its own.
INSERT INTO projects (id, crew_id, code, client_name, is_template)
VALUES (md5('HF-FLAT')::uuid, 'c0000000-0000-4000-8000-000000000001', 'HF-FLAT', 'Flat handover', true);

INSERT INTO items (id, project_id, parent_id, sort_key, title)
SELECT md5('HF-FLAT' || title)::uuid, md5('HF-FLAT')::uuid, md5('HF-FLAT' || parent)::uuid, sort_key, title
FROM (VALUES
  (NULL, 'a1', 'Kitchen'),
  ('Kitchen', 'a1', 'Align the cabinet doors'),
  ('Kitchen', 'a2', 'Seal the worktop'),
  (NULL, 'a2', 'Bathroom'),
  ('Bathroom', 'a1', 'Check the grout')
) AS item (parent, sort_key, title);

INSERT INTO items_properties (id, scope_id, name, type, sort_key)
VALUES (md5('Trade')::uuid, md5('HF-FLAT')::uuid, 'Trade', 'text', 'a1');

INSERT INTO items_values (row_id, property_id, type, text_value)
SELECT md5('HF-FLAT' || title)::uuid, md5('Trade')::uuid, 'text', trade
FROM (VALUES ('Align the cabinet doors', 'Joinery'), ('Check the grout', 'Tiling')) AS cell (title, trade);
