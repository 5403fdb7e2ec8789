//! Short ways to build sqlparser's nodes.
//!
//! Nodes are large and the parser recurses, so they travel in boxes.

use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::*;

/// A chain longer than this is built as a tree of such chains.
pub(crate) const RUN_MAX: usize = 16;

pub(crate) fn number(digits: impl ToString) -> Box<Expr> {
    Box::new(Expr::value(Value::Number(digits.to_string(), false)))
}

pub(crate) fn string(text: impl Into<String>) -> Box<Expr> {
    Box::new(Expr::value(Value::SingleQuotedString(text.into())))
}

pub(crate) fn binary(left: Box<Expr>, op: BinaryOperator, right: Box<Expr>) -> Box<Expr> {
    Box::new(Expr::BinaryOp { left, op, right })
}

pub(crate) fn unary(op: UnaryOperator, expr: Box<Expr>) -> Box<Expr> {
    Box::new(Expr::UnaryOp { op, expr })
}

/// A cast that only gives a value its type. One that a user writes is a [`try_cast`].
pub(crate) fn cast(expr: Box<Expr>, data_type: DataType) -> Box<Expr> {
    Box::new(Expr::Cast { kind: CastKind::Cast, expr, data_type, array: false, format: None })
}

pub(crate) fn try_cast(expr: Box<Expr>, data_type: DataType) -> Box<Expr> {
    Box::new(Expr::Cast { kind: CastKind::TryCast, expr, data_type, array: false, format: None })
}

pub(crate) fn argument(expr: Expr) -> FunctionArg {
    FunctionArg::Unnamed(FunctionArgExpr::Expr(expr))
}

pub(crate) fn function(name: Ident, arguments: FunctionArgumentList) -> Function {
    Function {
        name: vec![name].into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(arguments),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: vec![],
    }
}

pub(crate) fn call(name: &str, arguments: impl IntoIterator<Item = Box<Expr>>) -> Box<Expr> {
    let args = arguments.into_iter().map(|expr| argument(*expr)).collect();
    let arguments = FunctionArgumentList { duplicate_treatment: None, args, clauses: vec![] };
    Box::new(Expr::Function(function(Ident::new(name), arguments)))
}

/// A name that the parser makes up. Its quotes tell it from a user's.
pub(crate) fn generated(name: impl Into<String>) -> Ident {
    Ident::with_quote('"', name)
}

pub(crate) fn wildcard() -> SelectItem {
    SelectItem::Wildcard(WildcardAdditionalOptions::default())
}

pub(crate) fn select(projection: Vec<SelectItem>, from: Option<TableWithJoins>) -> Box<Select> {
    Box::new(Select {
        select_token: AttachedToken::empty(),
        optimizer_hints: vec![],
        distinct: None,
        select_modifiers: None,
        top: None,
        top_before_distinct: false,
        projection,
        exclude: None,
        into: None,
        from: from.into_iter().collect(),
        lateral_views: vec![],
        prewhere: None,
        selection: None,
        connect_by: vec![],
        group_by: GroupByExpr::Expressions(vec![], vec![]),
        cluster_by: vec![],
        distribute_by: vec![],
        sort_by: vec![],
        having: None,
        named_window: vec![],
        qualify: None,
        window_before_qualify: true,
        value_table_mode: None,
        flavor: SelectFlavor::Standard,
    })
}

pub(crate) fn select_body(select: Box<Select>) -> Box<SetExpr> {
    Box::new(SetExpr::Select(select))
}

pub(crate) fn query(body: Box<SetExpr>) -> Box<Query> {
    Box::new(Query {
        with: None,
        body,
        order_by: None,
        limit_clause: None,
        fetch: None,
        locks: vec![],
        for_clause: None,
        settings: None,
        format_clause: None,
        pipe_operators: vec![],
    })
}

pub(crate) fn table(name: Vec<Ident>, args: Option<Vec<FunctionArg>>) -> Box<TableFactor> {
    Box::new(TableFactor::Table {
        name: name.into(),
        alias: None,
        args: args.map(|args| TableFunctionArgs { args, settings: None }),
        with_hints: vec![],
        version: None,
        with_ordinality: false,
        partitions: vec![],
        json_path: None,
        sample: None,
        index_hints: vec![],
    })
}

pub(crate) fn derived(subquery: Box<Query>, lateral: bool) -> Box<TableFactor> {
    Box::new(TableFactor::Derived { lateral, subquery, alias: None, sample: None })
}

pub(crate) fn unjoined(relation: TableFactor) -> Box<TableWithJoins> {
    Box::new(TableWithJoins { relation, joins: vec![] })
}

/// Joins operands with an associative operator, in order. A few lean left as usual; thousands
/// still make a shallow tree, which whatever walks it can do by recursion.
pub(crate) fn fold_shallow<T>(first: T, rest: Vec<T>, join: &impl Fn(T, T) -> T) -> T {
    let mut rest = rest.into_iter();
    let head = rest.by_ref().take(RUN_MAX - 1).fold(first, join);
    let runs: Vec<T> = std::iter::from_fn(|| rest.by_ref().take(RUN_MAX).reduce(join)).collect();
    if runs.is_empty() { head } else { fold_shallow(head, runs, join) }
}
