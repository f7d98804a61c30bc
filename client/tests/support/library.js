// A lending library, with a query of each shape that a client can answer from the rows that it holds.

import { drained, liveWorld, loaded, when } from "./live.js";
import { Network } from "./network.js";

const query = (signature, body, include = "") => `
  CREATE FUNCTION ${signature} STABLE BEGIN ATOMIC ${body}; END;
  SELECT ship.live('${signature.split("(")[0]}'${include && `, include => '{${include}}'`});`;
const mutation = (signature, body) => `
  CREATE FUNCTION ${signature} RETURNS void BEGIN ATOMIC ${body}; END; SELECT ship.mutation('${signature.split("(")[0]}');`;
const books = (signature, rest, include) =>
  query(`${signature} RETURNS SETOF books`, `SELECT b FROM books b ${rest}`, include);

export const LIBRARY = `
  CREATE TABLE shelves (id int PRIMARY KEY, keeper text NOT NULL);
  CREATE TABLE authors (id int PRIMARY KEY, name text NOT NULL);
  CREATE TABLE books (
    id int PRIMARY KEY, shelf int NOT NULL REFERENCES shelves, author int REFERENCES authors, title text NOT NULL,
    year int NOT NULL, is_lent boolean NOT NULL DEFAULT false, discarded timestamptz, isbn text UNIQUE);
  CREATE TABLE reviews (id int PRIMARY KEY, book int NOT NULL REFERENCES books, stars int NOT NULL);
  INSERT INTO shelves VALUES (1, 'ana'), (2, 'ana'), (3, 'ana'), (4, 'ben');
  INSERT INTO authors VALUES (1, 'Eliot'), (2, 'Woolf');
  INSERT INTO books SELECT id, id / 100, nullif(id % 3, 0), 'Book ' || id, 1900 + id % 100, id % 2 = 0
  FROM (SELECT generate_series(101, 106) UNION SELECT generate_series(201, 290) UNION SELECT 401) ids (id);
  UPDATE books SET title = 'a book', isbn = '0-19' WHERE id = 105;
  INSERT INTO reviews VALUES (1, 101, 5), (2, 101, 2), (3, 101, 4), (4, 102, 1), (5, 290, 3), (6, 287, 3);
  SELECT ship.sync('shelves', owner => 'keeper'), ship.sync('authors', public => true);
  SELECT ship.sync('books', via => 'shelf', soft_delete => 'discarded'), ship.sync('reviews', via => 'book');
  ${books("on_shelf(wanted int)", "WHERE shelf = wanted ORDER BY year")}
  ${books("on_shelves(wanted int[])", "WHERE shelf = ANY (wanted)")}
  ${books("reviewed_shelf(wanted int)", "WHERE shelf = wanted", "author, reviews")}
  ${books("by_author(wanted bigint)", "WHERE author = wanted")}
  ${books("filtered(wanted int, lent boolean DEFAULT NULL, since int DEFAULT NULL)", "WHERE shelf = wanted AND (lent IS NULL OR is_lent = lent) AND (since IS NULL OR year >= since)")}
  ${books("discards(wanted int)", "WHERE shelf = wanted AND discarded IS NOT NULL")}
  ${books("newest(wanted int, n int)", "WHERE shelf = wanted ORDER BY year DESC LIMIT n", "reviews")}
  ${books("newest_lent(wanted int, n int)", "WHERE shelf = wanted AND is_lent ORDER BY year DESC LIMIT n")}
  ${books("oldest(wanted int, n int)", "WHERE shelf = wanted ORDER BY year LIMIT n")}
  ${books("praised(wanted int)", "WHERE shelf = wanted AND EXISTS (SELECT FROM reviews r WHERE r.book = b.id AND stars > 3)")}
  ${books("by_title(wanted int)", "WHERE shelf = wanted ORDER BY title", "reviews")}
  ${books("first_titles(wanted int, n int)", "WHERE shelf = wanted ORDER BY title LIMIT n")}
  ${query("book_named(wanted text) RETURNS books", "SELECT b FROM books b WHERE isbn = wanted")}
  ${books("search(words text)", "WHERE title LIKE '%' || words")}
  ${query("shouted() RETURNS SETOF books", "SELECT id, shelf, author, upper(title), year, is_lent, discarded, isbn FROM books")}
  ${query("book(wanted int) RETURNS books", "SELECT b FROM books b WHERE id = wanted")}
  ${query("book_page(wanted int) RETURNS books", "SELECT b FROM books b WHERE id = wanted", "author, reviews")}
  CREATE FUNCTION best(book books) RETURNS SETOF reviews STABLE
  BEGIN ATOMIC SELECT r FROM reviews r WHERE r.book = (best.book).id ORDER BY stars DESC LIMIT 2; END;
  ${query("book_card(wanted int) RETURNS books", "SELECT b FROM books b WHERE id = wanted", "best")}
  ${query("reviews_of(wanted int) RETURNS SETOF reviews", "SELECT r FROM reviews r WHERE book = wanted")}
  ${query("spines(wanted int) RETURNS TABLE (id int, title text)", "SELECT id, title FROM books WHERE shelf = wanted")}
  ${query("loans(wanted int) RETURNS TABLE (is_lent boolean, books bigint, last int)", "SELECT is_lent, count(*), max(year) FROM books WHERE shelf = wanted GROUP BY 1")}
  ${query("book_count(wanted int) RETURNS bigint", "SELECT count(*) FROM books WHERE shelf = wanted")}
  ${mutation("add_shelf(id int)", "INSERT INTO shelves VALUES (id, ship.user_id())")}
  ${mutation("add_book(id int, shelf int, year int DEFAULT 2000)", "INSERT INTO books (id, shelf, title, year) VALUES (id, shelf, 'New', year)")}
  ${mutation("add_review(id int, book int, stars int)", "INSERT INTO reviews VALUES (id, book, stars)")}
  ${mutation("move_book(book int, target int)", "UPDATE books SET shelf = target WHERE id = book")}
  ${mutation("backdate(book int)", "UPDATE books SET year = year - 1 WHERE id = book")}`;

/** `reader(user, …calls)` gives a client that has loaded those queries, and its network. */
export async function library(t) {
  const made = await liveWorld(t, LIBRARY);
  async function reader(calls, options, user = "ana") {
    const network = new Network();
    const db = made.connect(user, { url: made.fanout.url, ...network.options, ...options });
    for (const [name, args] of calls) await loaded(db.query[name](args));
    async function goOffline() {
      network.down();
      await when(db.status, ({ connection }) => connection === "lost");
    }
    async function reconnect() {
      network.up();
      await when(db.status, ({ connection }) => connection === "live");
      await drained(db);
    }
    function watch(name, args) {
      const query = db.query[name](args);
      return { ...query, stop: query.subscribe(() => {}) };
    }
    return { db, network, goOffline, reconnect, watch };
  }
  return { ...made, reader };
}

/** A result in a few words: its ids with those of its included rows, and how much of the answer that is. */
export function spell(query) {
  const { state, data, partial } = query.get();
  const one = ({ value, state, included = {} }) => {
    const own = value?.id ?? (typeof value === "object" ? Object.values(value).join("/") : value);
    const steps = Object.values(included).map((rows) => `(${all(rows)})`);
    return `${own}${state === "confirmed" ? "" : "*"}${steps.join("")}`;
  };
  const all = (rows) => [rows ?? []].flat().map(one).join(" ");
  return data === undefined ? state : `${all(data)}${partial ? " and perhaps more" : ""}`;
}
