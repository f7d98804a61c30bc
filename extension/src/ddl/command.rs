//! What a DDL statement's parse tree tells that its event does not.

use std::ffi::c_char;
use std::ptr::null_mut;

use pgrx::PgList;
use pgrx::pg_sys::{self, AlterTableType, NodeTag, ObjectType, Oid};

use crate::pg::convert::owned;

/// What we need to know of a statement that its event does not tell.
pub enum Command {
    RenameColumn {
        old: String,
        new: String,
    },
    RenameSchema {
        old: String,
        new: String,
    },
    AlterTable {
        added: Vec<String>,
        loses_names: bool,
    },
    DetachConcurrently {
        parent: Oid,
    },
    /// Any other rename, move or drop.
    Unname,
    /// It drops, and also revokes.
    DropOwned,
    GrantOnTables {
        /// Absent for `ALL TABLES`.
        tables: Option<Vec<Oid>>,
    },
    GrantElsewhere,
    /// An update of this extension.
    UpdateExtension,
    Other,
}

impl Command {
    /// # Safety
    /// `statement` must be a valid parse tree.
    pub unsafe fn of(statement: *mut pg_sys::Node) -> Self {
        // SAFETY: each cast follows the node's tag, and names are null or terminated.
        unsafe {
            let text = |name: *const c_char| if name.is_null() { String::new() } else { owned(name) };
            let (no_lock, flags) = (pg_sys::NoLock as _, pg_sys::RVROption::RVR_MISSING_OK);
            let find = |name: *mut _| pg_sys::RangeVarGetRelidExtended(name, no_lock, flags, None, null_mut());
            match (*statement).type_ {
                NodeTag::T_RenameStmt => {
                    let rename = &*statement.cast::<pg_sys::RenameStmt>();
                    let (old, new) = (text(rename.subname), text(rename.newname));
                    match rename.renameType {
                        ObjectType::OBJECT_COLUMN | ObjectType::OBJECT_ATTRIBUTE => Self::RenameColumn { old, new },
                        ObjectType::OBJECT_SCHEMA => Self::RenameSchema { old, new },
                        _ => Self::Unname,
                    }
                }
                NodeTag::T_AlterTableStmt => {
                    let alter = &*statement.cast::<pg_sys::AlterTableStmt>();
                    let steps = PgList::<pg_sys::AlterTableCmd>::from_pg(alter.cmds);
                    let of_type =
                        |wanted| steps.iter_ptr().map(|step| &*step).filter(move |step| step.subtype == wanted);
                    let is_concurrent =
                        |step: &pg_sys::AlterTableCmd| (*step.def.cast::<pg_sys::PartitionCmd>()).concurrent;
                    if of_type(AlterTableType::AT_DetachPartition).any(is_concurrent) {
                        return Self::DetachConcurrently { parent: find(alter.relation) };
                    }
                    let added = of_type(AlterTableType::AT_AddColumn)
                        .map(|step| text((*step.def.cast::<pg_sys::ColumnDef>()).colname));
                    let mut losses = [AlterTableType::AT_DropColumn, AlterTableType::AT_AlterColumnType].into_iter();
                    Self::AlterTable {
                        added: added.collect(),
                        loses_names: losses.any(|kind| of_type(kind).count() > 0),
                    }
                }
                NodeTag::T_AlterObjectSchemaStmt | NodeTag::T_DropStmt => Self::Unname,
                NodeTag::T_AlterExtensionStmt
                    if text((*statement.cast::<pg_sys::AlterExtensionStmt>()).extname) == "ship_sync" =>
                {
                    Self::UpdateExtension
                }
                NodeTag::T_DropOwnedStmt => Self::DropOwned,
                NodeTag::T_GrantStmt => match &*statement.cast::<pg_sys::GrantStmt>() {
                    grant if grant.objtype == ObjectType::OBJECT_TABLE => {
                        let named =
                            || PgList::<pg_sys::RangeVar>::from_pg(grant.objects).iter_ptr().map(find).collect();
                        let is_named = grant.targtype == pg_sys::GrantTargetType::ACL_TARGET_OBJECT;
                        Self::GrantOnTables { tables: is_named.then(named) }
                    }
                    _ => Self::GrantElsewhere,
                },
                _ => Self::Other,
            }
        }
    }

    /// Restored declarations know their objects only by name, so they must be armed before one
    /// changes. A restore itself never runs such a command once it has loaded them.
    pub fn loses_names(&self) -> bool {
        match self {
            Self::RenameColumn { .. } | Self::RenameSchema { .. } | Self::Unname | Self::DropOwned => true,
            Self::AlterTable { loses_names, .. } => *loses_names,
            _ => false,
        }
    }
}
