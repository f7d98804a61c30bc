//! The macro that `nodes.rs` is written in.

/// For each `Name = "TAG" { accessor: Type = "field" }`, declares a wrapper of `Node` with those accessors, and its
/// variant of `NodeKind`. The accessors and the check of a tree come from the same line, so they cannot differ.
macro_rules! node_types {
    ($(
        $name:ident = $tag:literal $(if $selector:literal == $selected:expr,)? {
            $($(#[$version:meta])? $accessor:ident: $type:ty = $field:literal,)*
        }
    )*) => {
        /// A node by its type, to match on.
        #[derive(Clone, Copy)]
        #[allow(dead_code, reason = "some types are only checked")]
        pub enum NodeKind<'a> {
            $($name(&'a $name),)*
            Other,
        }

        impl Node {
            pub fn kind(&self) -> NodeKind<'_> {
                $(if let Some(node) = $name::of(self) {
                    return NodeKind::$name(node);
                })*
                NodeKind::Other
            }

            /// Each field that an accessor of this node reads, and whether it can.
            pub(super) fn read_fields(&self) -> Vec<(&'static str, bool)> {
                let mut fields = Vec::new();
                $(if $name::of(self).is_some() {
                    $($(#[$version])? fields.push(($field, self.field::<$type>($field).is_some()));)*
                })*
                fields
            }
        }

        /// The tag and the name of each field that has an accessor.
        #[cfg(any(test, feature = "pg_test"))]
        pub(super) const FIELDS: &[(&str, &str)] = &[$($($(#[$version])? ($tag, $field),)*)*];

        $(
            #[derive(Clone, PartialEq)]
            #[repr(transparent)]
            pub struct $name(pub(super) Node);

            #[allow(dead_code, reason = "some fields are only checked")]
            impl $name {$(
                $(#[$version])?
                pub fn $accessor(&self) -> $type {
                    self.0.field($field).expect("the tree was checked as it was read")
                }
            )*}

            impl NodeType for $name {
                fn of(node: &Node) -> Option<&Self> {
                    let fits = node.tag == $tag $(&& node.field($selector) == Some($selected))?;
                    // SAFETY: the wrapper is transparent.
                    fits.then(|| unsafe { &*std::ptr::from_ref(node).cast::<Self>() })
                }
            }

            impl std::ops::Deref for $name {
                type Target = Node;

                fn deref(&self) -> &Node {
                    &self.0
                }
            }
        )*
    };
}
pub(super) use node_types;
