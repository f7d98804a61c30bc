//! Every node that may stand in a tree, and every field that the compiler reads, for each version of Postgres.

use pgrx::pg_sys::{
    BoolTestType, CmdType, CoercionForm, JoinType, LimitOption, NullTestType, Oid, OnConflictAction, OverridingKind,
    ParamKind, RTEKind, SQLValueFunctionOp, SubLinkType,
};

use super::field::{BoolOp, NodeType, Numbers};
use super::node_types::node_types;
use super::text::Node;

node_types! {
    Query = "QUERY" {
        command: CmdType::Type = "commandType",
        result_place: i64 = "resultRelation",
        has_aggregates: bool = "hasAggs",
        has_window_functions: bool = "hasWindowFuncs",
        has_set_returning_targets: bool = "hasTargetSRFs",
        has_distinct_on: bool = "hasDistinctOn",
        ctes: Vec<&Node> = "cteList",
        range_table: Vec<&Node> = "rtable",
        #[cfg(not(feature = "pg15"))]
        permissions: Vec<&Permissions> = "rteperminfos",
        join_tree: &FromExpr = "jointree",
        target_list: Vec<&TargetEntry> = "targetList",
        overriding: OverridingKind::Type = "override",
        on_conflict: Option<&OnConflict> = "onConflict",
        returning: Vec<&Node> = "returningList",
        group_by: Vec<&SortClause> = "groupClause",
        grouping_sets: Vec<&Node> = "groupingSets",
        having: Option<&Node> = "havingQual",
        distinct: Vec<&Node> = "distinctClause",
        order_by: Vec<&SortClause> = "sortClause",
        offset: Option<&Node> = "limitOffset",
        limit: Option<&Node> = "limitCount",
        limit_option: LimitOption::Type = "limitOption",
        row_locks: Vec<&Node> = "rowMarks",
        set_operations: Option<&Node> = "setOperations",
    }
    TargetEntry = "TARGETENTRY" {
        value: &Node = "expr",
        number: i64 = "resno",
        sort_reference: i64 = "ressortgroupref",
        is_junk: bool = "resjunk",
    }
    SortClause = "SORTGROUPCLAUSE" {
        sort_reference: i64 = "tleSortGroupRef",
        equality: Oid = "eqop",
        operator: Oid = "sortop",
        nulls_first: bool = "nulls_first",
    }
    Cte = "COMMONTABLEEXPR" {
        name: String = "ctename",
        is_recursive: bool = "cterecursive",
        query: &Query = "ctequery",
    }
    OnConflict = "ONCONFLICTEXPR" {
        action: OnConflictAction::Type = "action",
        arbiters: Vec<&Arbiter> = "arbiterElems",
        constraint: Oid = "constraint",
        assignments: Vec<&TargetEntry> = "onConflictSet",
        condition: Option<&Node> = "onConflictWhere",
        excluded_place: i64 = "exclRelIndex",
    }
    Arbiter = "INFERENCEELEM" {
        value: &Node = "expr",
        collation: Oid = "infercollid",
        operator_class: Oid = "inferopclass",
    }

    // What a query reads. A place is a position in its range table, from one.
    FromExpr = "FROMEXPR" {
        items: Vec<&Node> = "fromlist",
        condition: Option<&Node> = "quals",
    }
    JoinExpr = "JOINEXPR" {
        join_type: JoinType::Type = "jointype",
        left: &Node = "larg",
        right: &Node = "rarg",
        condition: Option<&Node> = "quals",
    }
    EntryRef = "RANGETBLREF" {
        place: i64 = "rtindex",
    }
    RelationEntry = "RANGETBLENTRY" if "rtekind" == RTEKind::RTE_RELATION, {
        relation: Oid = "relid",
        has_descendants: bool = "inh",
        is_in_from_clause: bool = "inFromCl",
        sample: Option<&Node> = "tablesample",
        security_conditions: Vec<&Node> = "securityQuals",
        #[cfg(feature = "pg15")]
        selected_columns: Numbers = "selectedCols",
        #[cfg(not(feature = "pg15"))]
        permissions_place: i64 = "perminfoindex",
    }
    SubqueryEntry = "RANGETBLENTRY" if "rtekind" == RTEKind::RTE_SUBQUERY, {
        query: &Query = "subquery",
    }
    FunctionEntry = "RANGETBLENTRY" if "rtekind" == RTEKind::RTE_FUNCTION, {
        functions: Vec<&EntryFunction> = "functions",
        has_ordinality: bool = "funcordinality",
    }
    ValuesEntry = "RANGETBLENTRY" if "rtekind" == RTEKind::RTE_VALUES, {
        rows: Vec<Vec<&Node>> = "values_lists",
    }
    CteEntry = "RANGETBLENTRY" if "rtekind" == RTEKind::RTE_CTE, {
        name: String = "ctename",
        levels_up: i64 = "ctelevelsup",
    }
    // Any entry. It follows the particular ones, since a node has the first type that fits.
    Entry = "RANGETBLENTRY" {
        entry_kind: RTEKind::Type = "rtekind",
    }
    EntryFunction = "RANGETBLFUNCTION" {
        call: &Node = "funcexpr",
        column_count: i64 = "funccolcount",
    }
    Permissions = "RTEPERMISSIONINFO" {
        #[cfg(not(feature = "pg15"))]
        selected_columns: Numbers = "selectedCols",
    }
    TableSample = "TABLESAMPLECLAUSE" {}

    // Values.
    Var = "VAR" {
        place: i64 = "varno",
        number: i64 = "varattno",
        type_oid: Oid = "vartype",
        levels_up: i64 = "varlevelsup",
    }
    Const = "CONST" {
        type_oid: Oid = "consttype",
        location: i64 = "location",
    }
    ParamRef = "PARAM" {
        source: ParamKind::Type = "paramkind",
        number: i64 = "paramid",
    }
    SqlValueFunction = "SQLVALUEFUNCTION" {
        operation: SQLValueFunctionOp::Type = "op",
    }
    ArrayExpr = "ARRAYEXPR" {
        elements: Vec<&Node> = "elements",
    }
    SubLink = "SUBLINK" {
        link_type: SubLinkType::Type = "subLinkType",
        test: Option<&Node> = "testexpr",
        query: &Query = "subselect",
    }
    DomainValue = "COERCETODOMAINVALUE" {}
    SetToDefault = "SETTODEFAULT" {}
    NextValue = "NEXTVALUEEXPR" {}

    // Calls. `Node::called_function` must list each that has a `function`.
    FuncExpr = "FUNCEXPR" {
        function: Oid = "funcid",
        format: CoercionForm::Type = "funcformat",
        arguments: Vec<&Node> = "args",
    }
    NamedArgument = "NAMEDARGEXPR" {}
    OpExpr = "OPEXPR" {
        operator: Oid = "opno",
        function: Oid = "opfuncid",
        collation: Oid = "inputcollid",
        arguments: Vec<&Node> = "args",
    }
    DistinctExpr = "DISTINCTEXPR" {
        operator: Oid = "opno",
        function: Oid = "opfuncid",
        collation: Oid = "inputcollid",
        arguments: Vec<&Node> = "args",
    }
    NullIfExpr = "NULLIFEXPR" {
        function: Oid = "opfuncid",
        arguments: Vec<&Node> = "args",
    }
    ScalarArrayOp = "SCALARARRAYOPEXPR" {
        operator: Oid = "opno",
        function: Oid = "opfuncid",
        is_any: bool = "useOr",
        collation: Oid = "inputcollid",
        arguments: Vec<&Node> = "args",
    }
    RowCompare = "ROWCOMPAREEXPR" {
        operators: Numbers = "opnos",
        collations: Numbers = "inputcollids",
        left: Vec<&Node> = "largs",
        right: Vec<&Node> = "rargs",
    }
    Aggregate = "AGGREF" {
        function: Oid = "aggfnoid",
        result_type: Oid = "aggtype",
        collation: Oid = "inputcollid",
        arguments: Vec<&TargetEntry> = "args",
        order_by: Vec<&SortClause> = "aggorder",
        distinct: Vec<&SortClause> = "aggdistinct",
        filter: Option<&Node> = "aggfilter",
        levels_up: i64 = "agglevelsup",
    }
    WindowFunction = "WINDOWFUNC" {
        function: Oid = "winfnoid",
    }

    // Logic.
    BoolExpr = "BOOLEXPR" {
        operation: BoolOp = "boolop",
        terms: Vec<&Node> = "args",
    }
    NullTest = "NULLTEST" {
        operand: &Node = "arg",
        test: NullTestType::Type = "nulltesttype",
        is_of_row: bool = "argisrow",
    }
    BooleanTest = "BOOLEANTEST" {
        operand: &Node = "arg",
        test: BoolTestType::Type = "booltesttype",
    }
    Coalesce = "COALESCEEXPR" {
        arguments: Vec<&Node> = "args",
    }
    MinMax = "MINMAXEXPR" {
        arguments: Vec<&Node> = "args",
    }
    Case = "CASEEXPR" {
        branches: Vec<&CaseWhen> = "args",
        otherwise: &Node = "defresult",
    }
    CaseWhen = "CASEWHEN" {
        result: &Node = "result",
    }
    CaseValue = "CASETESTEXPR" {}

    // Casts, and the other nodes that name a type. `Node::named_type` must list each that has a `type_oid`.
    Relabel = "RELABELTYPE" {
        operand: &Node = "arg",
        type_oid: Oid = "resulttype",
        modifier: i32 = "resulttypmod",
    }
    CastViaText = "COERCEVIAIO" {
        operand: &Node = "arg",
        type_oid: Oid = "resulttype",
    }
    ArrayCast = "ARRAYCOERCEEXPR" {
        operand: &Node = "arg",
        element_cast: &Node = "elemexpr",
        type_oid: Oid = "resulttype",
        modifier: i32 = "resulttypmod",
        format: CoercionForm::Type = "coerceformat",
    }
    DomainCast = "COERCETODOMAIN" {
        operand: &Node = "arg",
        type_oid: Oid = "resulttype",
    }
    RowCast = "CONVERTROWTYPEEXPR" {
        type_oid: Oid = "resulttype",
    }
    FieldSelect = "FIELDSELECT" {
        operand: &Node = "arg",
        number: i64 = "fieldnum",
        type_oid: Oid = "resulttype",
    }
    FieldStore = "FIELDSTORE" {
        type_oid: Oid = "resulttype",
    }
    Collate = "COLLATEEXPR" {
        operand: &Node = "arg",
    }
}

/// The tags of [`NodeKind::Other`]: nodes that name no table and no function themselves, so that a walk needs
/// only their children. Make sure of that before you add one.
pub(super) const OTHER_TAGS: &[&str] = &[
    "ALIAS",
    "CTECYCLECLAUSE",
    "CTESEARCHCLAUSE",
    "CURRENTOFEXPR",
    "GROUPINGFUNC",
    "GROUPINGSET",
    "MERGEACTION",
    "ROWEXPR",
    "ROWMARKCLAUSE",
    "SETOPERATIONSTMT",
    "SUBSCRIPTINGREF",
    "TABLEFUNC",
    "WINDOWCLAUSE",
    "XMLEXPR",
    // Since Postgres 16.
    "JSONCONSTRUCTOREXPR",
    "JSONFORMAT",
    "JSONISPREDICATE",
    "JSONRETURNING",
    "JSONVALUEEXPR",
    // Since Postgres 17.
    "JSONBEHAVIOR",
    "JSONEXPR",
    "JSONTABLEPATH",
    "JSONTABLEPATHSCAN",
    "JSONTABLESIBLINGJOIN",
    "MERGESUPPORTFUNC",
];

impl Query {
    /// The columns that it reads from one of its entries, as a bitmap. Postgres 16 moved that out of the entry.
    pub(super) fn selected_columns(&self, entry: &RelationEntry) -> Numbers {
        #[cfg(feature = "pg15")]
        return entry.selected_columns();
        #[cfg(not(feature = "pg15"))]
        return self.permissions()[entry.permissions_place() as usize - 1].selected_columns();
    }
}
