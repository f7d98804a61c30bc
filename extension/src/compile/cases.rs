//! Test cases for the compiler, as data.

#[pgrx::pg_schema]
mod tests {
    use pgrx::pg_sys::Oid;
    use pgrx::{Spi, pg_test};
    use shiprel::expr::Comparison;
    use shiprel::manifest::{Kind, Mutation, SortTerm};
    use shiprel::value::Type;
    use shiprel::{Expr, Manifest, Value, format};

    use crate::pg::catch::in_subtransaction;
    use crate::pg::statement::Statement;

    /// Parameters, body, and a part of the reason why it is a request. None means accepted.
    const KINDS: &[(&str, &str, Option<&str>)] = &[
        ("k uuid, v text", "UPDATE cards SET title = v WHERE id = k", None),
        ("k uuid, v text = NULL", "UPDATE cards SET title = v WHERE id = k", Some("not-null")),
        ("k uuid = NULL", "UPDATE cards SET title = 'x' WHERE id = k", Some("match no row")),
        ("k uuid", "UPDATE cards SET mood = 'busy' WHERE id = k AND mood < 'busy'", Some("match no row")),
        ("k uuid", "UPDATE cards SET votes = 2 + votes WHERE k = id", None),
        ("k uuid", "UPDATE cards SET votes = votes - -1 WHERE id = k", None),
        ("k uuid", "UPDATE cards SET votes = votes + -1 WHERE id = k", Some("cards_votes_check")),
        ("k uuid, n int", "UPDATE cards SET votes = votes + n WHERE id = k", Some("cards_votes_check")),
        ("k uuid", "UPDATE cards SET done = done + 1 WHERE id = k", Some("percent_check")),
        ("k uuid, n int", "UPDATE cards SET done = n WHERE id = k", None),
        ("k uuid, v text", "UPDATE cards SET handle = v WHERE id = k", Some("slug_check")),
        ("k uuid, v slug", "UPDATE cards SET english = v WHERE id = k", Some("Argument \"v\"")),
        ("k uuid, n int", "UPDATE cards SET low = n WHERE id = k", Some("in_order")),
        ("k uuid, n int", "UPDATE cards SET low = n, high = 9 WHERE id = k", None),
        ("k uuid, n numeric", "UPDATE cards SET price = price + n WHERE id = k", None),
        ("k uuid", "UPDATE cards SET price = price + 0.005 WHERE id = k", Some("round")),
        ("k uuid, n real", "UPDATE cards SET weight = weight + n WHERE id = k", Some("rounds differently")),
        ("k uuid, v char(4)", "UPDATE cards SET padded = v WHERE id = k", Some("respell")),
        ("k uuid", "UPDATE cards SET due = now() WHERE id = k", Some("clock")),
        ("k uuid, v text", "UPDATE teams SET code = v WHERE id = k", Some("teams_code_key")),
        ("k uuid, v text", "UPDATE teams SET name = v WHERE id = k", None),
        ("k uuid, p uuid", "UPDATE pins SET up = p WHERE id = k", Some("cycle")),
        ("k uuid", "UPDATE pins SET up = NULL WHERE id = k", None),
        ("k int, v int", "UPDATE visits SET n = v WHERE id = k", Some("generated column")),
        ("k uuid, t uuid", "INSERT INTO cards (id, team_id) VALUES (k, t)", None),
        ("k uuid, j uuid", "INSERT INTO cards (id, title) VALUES (k, 'a'), (j, DEFAULT)", None),
        ("k uuid", "INSERT INTO cards (id) VALUES (k), (k)", Some("primary key")),
        ("k int", "INSERT INTO visits (id) VALUES (k)", Some("primary key")),
        ("k uuid, c uuid", "INSERT INTO pins (id, card_id) VALUES (k, c)", Some("pinned")),
        ("k uuid, c uuid", "INSERT INTO cards (id) VALUES (c); INSERT INTO pins (id, card_id) VALUES (k, c)", None),
        ("k uuid", "INSERT INTO stamps (id) VALUES (k)", Some("clock")),
        ("k uuid, t timestamptz", "INSERT INTO stamps (id, at) VALUES (k, t)", None),
        ("k uuid", "DELETE FROM stamps WHERE id = k", None),
        ("k uuid, t text[], m numeric[]", "UPDATE cards SET tags = t, marks = m WHERE id = k", None),
        ("k uuid, t text", "UPDATE cards SET tags = ARRAY[t] WHERE id = k", Some("refuse a value")),
        ("k uuid", "UPDATE cards SET high = high + 1 WHERE id = k", None),
        ("k uuid", "UPDATE cards SET low = low + 1 WHERE id = k", Some("in_order")),
        ("k uuid, v text", "UPDATE cards SET title = btrim(v) WHERE id = k", None),
        ("k uuid, n int[]", "INSERT INTO cards (id, low, high) SELECT k, v, v FROM unnest(n) v", Some("one key twice")),
        (
            "k uuid[]",
            "INSERT INTO cards (id) SELECT * FROM unnest(k); INSERT INTO pins SELECT c, c FROM unnest(k) c",
            None,
        ),
        (
            "k uuid[], p uuid[]",
            "INSERT INTO cards (id) SELECT * FROM unnest(k); INSERT INTO pins SELECT * FROM unnest(p, k)",
            None,
        ),
        (
            "k uuid[], p uuid[], other uuid[]",
            "INSERT INTO cards (id) SELECT * FROM unnest(k); INSERT INTO pins SELECT * FROM unnest(p, other)",
            Some("pinned"),
        ),
        ("k uuid", "INSERT INTO cards (id) VALUES (k) ON CONFLICT ON CONSTRAINT cards_pkey DO NOTHING", None),
        (
            "k uuid",
            "INSERT INTO cards (id) VALUES (k) ON CONFLICT (id) DO UPDATE SET votes = cards.votes - 1",
            Some("cards_votes_check"),
        ),
        (
            "k uuid",
            "INSERT INTO cards (id) VALUES (k) ON CONFLICT (id) DO UPDATE SET votes = 1 WHERE cards.votes = 0",
            Some("stored row"),
        ),
        (
            "k uuid, j uuid",
            "INSERT INTO cards (id) VALUES (k), (j) ON CONFLICT (id) DO UPDATE SET votes = 1",
            Some("twice"),
        ),
        ("k uuid", "DELETE FROM teams WHERE id = k", Some("pinned")),
        ("k uuid", "DELETE FROM stamps WHERE id = k; DELETE FROM stamps WHERE id = k", Some("just deleted")),
    ];

    /// Bodies over `(k uuid, v text, n numeric, ids uuid[])`, and a part of the reason why only the server can run it.
    const UNPREDICTABLE: &[(&str, &str)] = &[
        ("UPDATE cards SET title = english WHERE id = k", "computed from a stored row"),
        ("UPDATE cards SET title = upper(v) WHERE id = k", "upper()"),
        ("UPDATE cards SET low = v::int WHERE id = k", "cast from text to integer"),
        ("UPDATE cards SET title = v::varchar(3) WHERE id = k", "cast from"),
        ("UPDATE cards SET title = v WHERE team_id = k", "by its primary key"),
        ("UPDATE cards SET title = v WHERE id <> ALL (ids)", "by its primary key"),
        ("UPDATE cards SET title = v FROM unnest(ids) other WHERE id = ANY (ids)", "by its primary key"),
        ("UPDATE visits SET n = 1 WHERE id = f.n", "another type"),
        ("UPDATE cards SET id = k WHERE id = k", "changes key column"),
        ("UPDATE cards SET title = v FROM teams WHERE cards.id = k", "FROM or USING"),
        ("UPDATE cards SET low = place FROM unnest(ids) WITH ORDINALITY u (one, place) WHERE id = one", "plain unnest"),
        ("INSERT INTO visits (n) VALUES (1)", "to the server"),
        ("INSERT INTO teams VALUES (k, v) ON CONFLICT (code) DO NOTHING", "not on the primary key"),
        ("INSERT INTO cards (id) SELECT id FROM teams", "from a SELECT"),
        ("INSERT INTO cards (id) SELECT * FROM unnest(ids) LIMIT 1", "LIMIT"),
        ("INSERT INTO cards (id) SELECT one FROM unnest(ids) one WHERE one <> k", "WHERE"),
        ("INSERT INTO cards (id) SELECT a FROM unnest(ids) a, unnest(ids) b", "join"),
        ("INSERT INTO cards (id) VALUES (k) ON CONFLICT (id) DO UPDATE SET low = EXCLUDED.votes", "from EXCLUDED"),
        ("INSERT INTO cards (id, low) SELECT unnest(ids), generate_series(1, 3)", "generate_series()"),
        ("INSERT INTO cards (id, team_id) SELECT unnest(ids), t FROM unnest(ids) t", "set-returning"),
        ("SELECT pg_sleep(0)", "other than INSERT"),
    ];

    /// What follows `SELECT c FROM cards c` over `(v text, n int)`, and a part of the reason why it is refreshed.
    const REFRESHED_QUERIES: &[(&str, &str)] = &[
        ("LIMIT 5 OFFSET 5", "OFFSET"),
        ("JOIN teams ON true", "join"),
        ("WHERE hidden = v", "does not sync"),
        ("WHERE english < v", "\"C\" collation"),
        ("WHERE folded = v", "nondeterministic"),
        ("WHERE padded = 'a'", "cannot be compared"),
        ("WHERE price = n::numeric(3, 1)", "cast from"),
        ("WHERE due = date '2020-01-01'", "cannot be compared"),
        ("WHERE title LIKE v", "Operator ~~"),
        ("WHERE low > ANY (ARRAY[n])", "Only = ANY"),
        ("WHERE team_id = (SELECT id FROM teams)", "subquery"),
        ("ORDER BY english", "\"C\" collation"),
        ("ORDER BY mood::text COLLATE \"C\"", "not a column"),
        ("ORDER BY hidden COLLATE \"C\"", "does not sync"),
    ];

    /// Conditions over the row alone, which ShipRel must answer as Postgres does.
    const PREDICATES: &[&str] = &[
        "mood > 'calm' OR mood::text = 'calm'",
        "low IS DISTINCT FROM high",
        "price IS NOT DISTINCT FROM low",
        "(low < high) IS NOT FALSE AND (low = 1) IS NOT UNKNOWN",
        "low NOT IN (2, NULL) OR low IN (high, 7)",
        "title IN ('a', 'Z') AND votes BETWEEN low AND 3",
        "english COLLATE \"C\" < 'a' AND price >= 1 AND weight <> 0.1",
        "low < 1.5 OR price IN (low, 2.5) OR weight IN (0.1, 0.5::float8)",
        "length(btrim(english)) = low",
        "NOT (done = ANY ('{}'))",
        "(low, high, mood) < (2, 3, 'busy')",
        "NOT ((mood, low) >= ('busy', high))",
    ];

    fn set_up() {
        Spi::run(include_str!("cases.sql")).unwrap();
    }

    fn both_styles(body: &str) -> [String; 2] {
        [format!("BEGIN ATOMIC {body}; END"), format!("LANGUAGE sql AS $body${body}$body$")]
    }

    /// The manifest once `f` is declared, or the whole error.
    fn declare(purpose: &str, head: &str, body: &str) -> Result<Manifest, String> {
        Spi::run(&format!("DROP FUNCTION IF EXISTS f; CREATE FUNCTION f{head} {body}")).unwrap();
        in_subtransaction(|| Spi::run(&format!("SELECT ship.{purpose}('f')")).unwrap())
            .map_err(|failure| format!("{:?}", failure.caught).replace("\\\"", "\""))?;
        Ok(format::decode(&Spi::get_one::<Vec<u8>>("SELECT ship.manifest()").unwrap().unwrap()).unwrap())
    }

    fn mutation(params: &str, body: &str) -> Result<Mutation, String> {
        declare("mutation", &format!("({params}) RETURNS void"), body).map(|mut all| all.mutations.remove(0))
    }

    fn live(rest: &str) -> Result<Manifest, String> {
        declare(
            "live",
            "(v text, n int) RETURNS SETOF cards",
            &both_styles(&format!("SELECT c FROM cards c {rest}"))[0],
        )
    }

    #[pg_test]
    fn each_mutation_gets_the_kind_that_its_invariants_allow() {
        set_up();
        for (params, body, reason) in KINDS {
            for body in both_styles(body) {
                let kind = mutation(params, &body).unwrap_or_else(|error| panic!("{body}: {error}")).kind;
                let reasons = Spi::get_one::<Vec<String>>("SELECT reasons FROM ship.mutations").unwrap().unwrap();
                assert_eq!(kind == Kind::Accepted, reason.is_none(), "{body}: {reasons:?}");
                assert!(reasons.concat().contains(reason.unwrap_or_default()), "{body}: {reasons:?}");
            }
        }
    }

    #[pg_test]
    fn limits_and_checks_move_to_the_call() {
        set_up();
        let body = "UPDATE cards SET title = v, votes = n, price = p WHERE id = k";
        let Mutation { params, checks, .. } =
            mutation("k uuid, v text, n int, p numeric", &both_styles(body)[0]).unwrap();
        let types: Vec<_> = params.into_iter().map(|param| param.ty).collect();
        assert_eq!(types, [Type::Uuid, Type::Text(Some(20)), Type::BigInt, Type::Numeric(Some((6, 2)))]);
        let names: Vec<_> = checks.iter().map(|check| check.constraint.as_str()).collect();
        assert_eq!(names, ["range of n", "cards_title_check", "cards_votes_check"]);
        let empty = Expr::Const(Value::Text("".into()));
        assert_eq!(checks[1].holds, Expr::Compare(Expr::Param(1).into(), Comparison::Ne, empty.into()));
    }

    #[pg_test]
    fn limits_and_checks_reach_each_element_of_an_array() {
        set_up();
        let body = "UPDATE cards SET title = u.title FROM unnest(ids, titles) u (id, title) WHERE cards.id = u.id";
        let Mutation { params, checks, .. } = mutation("ids uuid[], titles text[]", &both_styles(body)[0]).unwrap();
        assert_eq!(params[1].ty, Type::Array(Type::Text(Some(20)).into()));
        let found: Vec<_> = checks.iter().map(|check| (check.constraint.as_str(), check.each.len())).collect();
        let expected = [
            ("id is not null", 2),
            ("keys of cards are distinct", 0),
            ("title is not null", 2),
            ("cards_title_check", 2),
        ];
        assert_eq!(found, expected);
        assert_eq!(checks[1].holds, Expr::Distinct(vec![Expr::Param(0)]));
    }

    #[pg_test]
    fn what_a_client_cannot_predict_is_left_to_the_server_by_name() {
        set_up();
        for (body, cause) in UNPREDICTABLE {
            let found = mutation("k uuid, v text, n numeric, ids uuid[]", &both_styles(body)[1]).expect(body);
            assert_eq!((found.kind, found.ops.len(), found.queues_offline), (Kind::Server, 0, false), "{body}");
            assert!(found.reasons.concat().contains(cause), "{body}: {:?}", found.reasons);
        }
    }

    #[pg_test]
    fn what_only_postgres_can_evaluate_is_refreshed_with_the_reason() {
        set_up();
        for (rest, cause) in REFRESHED_QUERIES {
            let Manifest { refreshed, reasons, .. } = live(rest).expect(rest);
            assert!(refreshed.len() == 1 && reasons["f"].concat().contains(cause), "{rest}: {reasons:?}");
        }
        let error = live(&format!("WHERE {} low = n", "NOT ".repeat(300))).unwrap_err();
        assert!(error.contains("200 levels"), "{error}");
    }

    #[pg_test]
    fn predicates_agree_with_postgres() {
        set_up();
        Spi::run(
            "INSERT INTO cards (id, title, english, mood, low, high, done, price, weight, votes)
             SELECT gen_random_uuid(), t, t, m, l, h, l, h, l / 10.0, 2
             FROM unnest('{a,Z,b}'::text[]) t, unnest('{calm,busy,NULL}'::mood[]) m,
               unnest('{1,2,NULL}'::int[]) l, unnest('{2,3,NULL}'::int[]) h",
        )
        .unwrap();
        for condition in PREDICATES {
            let manifest = live(&format!("WHERE {condition}")).unwrap();
            let names: Vec<_> = manifest.tables[0].columns.iter().map(|column| column.name.as_str()).collect();
            fn bind(expr: &Expr, names: &[&str]) -> Expr {
                match expr {
                    Expr::Column(name) => Expr::Cell(names.iter().position(|known| known == name).unwrap()),
                    _ => expr.map_children(|child| bind(child, names)),
                }
            }
            let predicate = bind(&manifest.queries[0].predicate, &names);
            let sql = format!("SELECT {}, {condition} FROM cards", names.join(", "));
            let rows = Statement::new(&sql, Vec::new()).write(&[]);
            assert_eq!(rows.len(), 81);
            for row in rows {
                assert_eq!(*predicate.eval(&row), row[names.len()], "{condition} over {row:?}");
            }
        }
    }

    #[pg_test]
    fn an_order_keeps_its_direction_and_its_nulls() {
        set_up();
        let term = |column: &str, descending, nulls_first| SortTerm { column: column.into(), descending, nulls_first };
        let order =
            live("ORDER BY mood DESC, english COLLATE \"C\" NULLS FIRST, sort_key").unwrap().queries.remove(0).order;
        assert_eq!(order, [term("mood", true, true), term("english", false, true), term("sort_key", false, false)]);
    }

    /// A missing guard would still be correct, but would make every subscriber resync at each change.
    #[pg_test]
    fn the_shorthands_compile_to_guarded_watches() {
        set_up();
        Spi::run("CREATE FUNCTION f() RETURNS SETOF pins LANGUAGE sql AS 'TABLE pins'; SELECT ship.live('f')").unwrap();
        let role = Spi::get_one::<Oid>("SELECT 'ship_user'::regrole::oid").unwrap().unwrap();
        let access = crate::compile::query::live_query("f", None, role).steps.remove(0).1.access;

        let among = |column: &str, set| Expr::AnyOf(Expr::Column(column.into()).into(), Expr::Set(set).into());
        let watches: Vec<Vec<_>> = (access.sets.iter())
            .map(|set| set.watches.iter().map(|watch| (watch.columns.join(" "), &watch.guard, watch.yields.as_deref())))
            .map(Iterator::collect)
            .collect();
        let (seats, cards) = (among("user_id", 0), among("team_id", 1));
        let expected = [
            vec![],
            vec![("team_id user_id".to_owned(), &seats, Some("team_id"))],
            vec![("id team_id".to_owned(), &cards, Some("id"))],
        ];
        assert_eq!(watches, expected);
    }
}
