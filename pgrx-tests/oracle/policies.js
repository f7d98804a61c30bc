// Random policies over schema.sql. A card's access can come from two levels up, and a remark's from three.

const MINE = "author = ship.user_id()";
const OF_ORG = "org_id IN (SELECT org_id FROM staff WHERE who = ship.user_id())";
const under = (column, table, more = "true") => `EXISTS (SELECT FROM ${table} up WHERE up.id = ${column} AND ${more})`;
const [BOARD, LIST, CARD] = [under("board_id", "boards"), under("list_id", "lists"), under("card_id", "cards")];

const POLICIES = {
  staff: ["true", "who = ship.user_id()"],
  boards: [OF_ORG, OF_ORG, "is_staff(org_id)", `${OF_ORG} OR NOT is_open`, "asks_staff(org_id)"],
  lists: [BOARD, BOARD, "board_id IN (SELECT id FROM boards)", `${BOARD} OR NOT is_open`],
  cards: [
    LIST,
    LIST,
    "list_id IN (SELECT id FROM lists)",
    `${LIST} OR ${MINE}`,
    `${LIST} AND (is_open OR ${MINE})`,
    under("list_id", "lists", "up.is_open"),
    "list_id IN (SELECT lists.id FROM lists JOIN boards ON boards.id = board_id WHERE boards.is_open)",
    `${LIST} AND upper(author) IS DISTINCT FROM upper(ship.user_id())`,
    "asks_staff(rank)",
    `${MINE} OR is_open`,
    "true",
  ],
  remarks: [
    CARD,
    CARD,
    `${CARD} OR ${MINE}`,
    under("card_id", "cards", "up.is_open"),
    `NOT ${under("card_id", "cards", "NOT up.is_open")}`,
    `${CARD} AND length(author || ship.user_id()) = 6`,
    "true",
  ],
  tags: [CARD, CARD, `${CARD} AND is_staff(label)`, "true"],
};

/** A statement for each table that replaces its policy. */
export function drawPolicies(random) {
  return Object.entries(POLICIES).map(([table, all]) => `ALTER POLICY readers ON ${table} USING (${random.pick(all)})`);
}
