//! Tests that a tree is refused if a later Postgres renames or retypes anything that the compiler reads.

#[pgrx::pg_schema]
mod tests {
    use std::collections::BTreeSet;

    use pgrx::{Spi, pg_test};

    use crate::compile::ast::nodes::FIELDS;
    use crate::compile::ast::text::{Field, Node};
    use crate::pg::catch::in_subtransaction;

    const REFUSAL: &str = "a form that is not known";

    fn stored(sql: &str) -> Vec<Node> {
        Spi::run(include_str!("renamed_fields.sql")).unwrap();
        Node::read_all(&Spi::get_one::<String>(sql).unwrap().unwrap()).unwrap()
    }

    /// For each node of each tree, the text of the tree with that node changed in each of the ways that `changes`
    /// gives.
    fn variants(trees: &[Node], mut changes: impl FnMut(&Node) -> Vec<Node>) -> Vec<String> {
        let mut all = Vec::new();
        for (tree, node) in trees.iter().flat_map(|tree| tree.descendants().into_iter().map(move |node| (tree, node))) {
            for changed in changes(node) {
                all.push(tree.replacing(&|other| std::ptr::eq(other, node).then(|| changed.clone())).to_string());
            }
        }
        all
    }

    fn renamed(node: &Node, field: &str) -> Node {
        let rename = |name| if name == field { "renamed" } else { name };
        Node::new(&node.tag, node.fields.iter().map(|(name, value)| (rename(name.as_str()), value.clone())))
    }

    #[pg_test]
    fn a_tree_is_refused_if_any_tag_or_any_field_that_is_read_has_changed() {
        let trees = stored("SELECT prosqlbody::text FROM pg_proc WHERE proname = 'everything'");
        let mut tried = BTreeSet::new();
        let texts = variants(&trees, |node| {
            let mut changed = vec![Node { tag: "RENAMED".to_owned(), ..node.clone() }];
            for (field, _) in node.read_fields() {
                tried.insert((node.tag.clone(), field));
                // Any word is a name.
                let word = Field::Words("retyped".to_owned());
                let other = if field.ends_with("name") { Field::List(vec![word]) } else { word };
                changed.extend([renamed(node, field), node.clone().with(field, other)]);
            }
            changed
        });
        assert_eq!(tried, FIELDS.iter().map(|(tag, field)| (tag.to_string(), *field)).collect());
        for text in texts {
            assert!(Node::read(&text).expect_err(&text).sentences().contains(REFUSAL), "{text}");
        }
    }

    #[pg_test]
    fn a_field_that_is_not_read_may_be_renamed() {
        let trees = stored("SELECT prosqlbody::text FROM pg_proc WHERE proname = 'everything'");
        for text in variants(&trees, |node| vec![renamed(node, "constbyval")]) {
            assert_eq!(Node::read(&text).unwrap().to_string(), text);
        }
    }

    /// Postgres reads fields by their order, so it still applies such a policy.
    #[pg_test]
    fn a_table_does_not_sync_under_a_policy_with_a_renamed_field() {
        let policy = stored("SELECT polqual::text FROM pg_policy WHERE polrelid = 'notes'::regclass");
        let sync = |tree: String| {
            let store = "UPDATE pg_policy SET polqual = $1::pg_node_tree WHERE polrelid = 'notes'::regclass";
            Spi::run_with_args(store, &[tree.into()]).unwrap();
            in_subtransaction(|| Spi::run("SELECT ship.sync('notes')").unwrap())
                .map_err(|it| format!("{:?}", it.caught))
        };
        for text in variants(&policy, |node| node.read_fields().iter().map(|(field, _)| renamed(node, field)).collect())
        {
            assert!(sync(text.clone()).expect_err(&text).contains(REFUSAL), "{text}");
        }
        assert_eq!(sync(policy[0].to_string()), Ok(()));
    }
}
