//! Function calls and windows.

use sqlparser::ast::{
    BinaryOperator, DateTimeField, DuplicateTreatment, Expr, ExtractSyntax, Function, FunctionArg,
    FunctionArgExpr, FunctionArgumentClause, FunctionArgumentList, Ident, LambdaFunction,
    LambdaFunctionParameter, LambdaSyntax, NullTreatment, OneOrManyWithParens, WindowFrame,
    WindowFrameBound, WindowFrameUnits, WindowSpec, WindowType,
};

use super::Parser;
use super::types::cast_by_function;
use crate::Result;
use crate::rewrite::GENERATORS;
use crate::tree::{self, binary, call};

const NULL_TREATMENTS: [(&str, NullTreatment); 2] =
    [("IGNORE NULLS", NullTreatment::IgnoreNulls), ("RESPECT NULLS", NullTreatment::RespectNulls)];
const FRAME_UNITS: [(&str, WindowFrameUnits); 3] = [
    ("ROWS", WindowFrameUnits::Rows),
    ("RANGE", WindowFrameUnits::Range),
    ("GROUPS", WindowFrameUnits::Groups),
];
const TRIM_SIDES: [(&str, &str); 3] =
    [("BOTH", "btrim"), ("LEADING", "ltrim"), ("TRAILING", "rtrim")];

pub(super) const UNSUPPORTED_GENERATORS: [(&str, &str); 4] = [
    ("TRANSFORM (", "no outside script is run; use SQL's functions"),
    ("INLINE (", "use explode() and select the fields"),
    ("STACK (", "use UNION ALL or VALUES"),
    ("PARSE_URL_TUPLE (", "use regexp_extract()"),
];

impl Parser<'_> {
    pub(super) fn function(&mut self) -> Result<Box<Expr>> {
        self.refuse(&UNSUPPORTED_GENERATORS)?;
        if self.peek().is_any(&GENERATORS) {
            let message = format!("{}() cannot be part of an expression", self.peek().name());
            return Err(self.error(message).with_hint("select it alone, or use LATERAL VIEW"));
        }
        let mut name = self.identifier("a function's name")?;
        match name.value.as_str() {
            "cast" | "try_cast" => return self.parenthesized(Self::cast),
            "extract" => return self.parenthesized(Self::extract),
            "position" => return self.parenthesized(Self::position),
            "trim" => return self.parenthesized(Self::trim),
            "substr" | "substring" => return self.parenthesized(Self::substring),
            "count" if self.ahead(2).is(".") && self.ahead(3).is("*") => {
                let error = self.error("count cannot take one table's columns");
                return Err(error.with_hint("write count(*), or count a column of that table"));
            }
            "array" => name.value = "make_array".into(),
            other if let Some(to) = cast_by_function(other) => {
                return Ok(tree::try_cast(self.parenthesized(Self::expression)?, to));
            }
            _ => {}
        }
        let arguments = self.parenthesized(Self::arguments)?;
        self.call_clauses(name, arguments)
    }

    fn cast(&mut self) -> Result<Box<Expr>> {
        let value = self.expression()?;
        self.expect("AS")?;
        self.cast_to_type(value)
    }

    fn extract(&mut self) -> Result<Box<Expr>> {
        let mut field = self.identifier("a field such as YEAR")?.value;
        self.expect("FROM")?;
        // Hive numbers Sunday 1, and the planner 0.
        let is_weekday = field == "dayofweek";
        if is_weekday {
            field = "dow".into();
        }
        let (field, expr) = (DateTimeField::Custom(Ident::new(field)), self.expression()?);
        let part = Box::new(Expr::Extract { field, syntax: ExtractSyntax::From, expr });
        Ok(if is_weekday { binary(part, BinaryOperator::Plus, tree::number(1)) } else { part })
    }

    fn position(&mut self) -> Result<Box<Expr>> {
        let needle = self.value_expression()?;
        if !self.eat(",") {
            self.expect("IN")?;
        }
        Ok(call("strpos", [self.expression()?, needle]))
    }

    /// `text [, characters]` or `[side] [characters] FROM text`.
    fn trim(&mut self) -> Result<Box<Expr>> {
        let side = if self.ahead(1).is(")") { None } else { self.choose(&TRIM_SIDES) };
        let mut arguments = if self.at("FROM") { vec![] } else { self.list(Self::expression)? };
        if self.eat("FROM") {
            arguments.insert(0, self.expression()?);
        }
        Ok(call(side.unwrap_or("trim"), arguments))
    }

    /// `text, start [, length]` or `text FROM start [FOR length]`.
    fn substring(&mut self) -> Result<Box<Expr>> {
        let mut arguments = self.list(Self::expression)?;
        if let Some(start) = self.after("FROM", Self::expression)? {
            arguments.push(start);
            arguments.extend(self.after("FOR", Self::expression)?);
        }
        Ok(call("substr", arguments))
    }

    pub(super) fn arguments(&mut self) -> Result<FunctionArgumentList> {
        let duplicate_treatment = self.choose(&[
            ("DISTINCT", DuplicateTreatment::Distinct),
            ("ALL", DuplicateTreatment::All),
        ]);
        let args = if self.at(")") { vec![] } else { self.list(Self::argument)? };
        let nulls = self.choose(&NULL_TREATMENTS).map(FunctionArgumentClause::IgnoreOrRespectNulls);
        let order = self.after("ORDER BY", Self::sort_keys)?.map(FunctionArgumentClause::OrderBy);
        let clauses = nulls.into_iter().chain(order).collect();
        Ok(FunctionArgumentList { duplicate_treatment, args, clauses })
    }

    fn argument(&mut self) -> Result<FunctionArg> {
        if self.eat("*") {
            return Ok(FunctionArg::Unnamed(FunctionArgExpr::Wildcard));
        }
        if self.ahead(1).is(".") && self.ahead(2).is("*") {
            let table = vec![self.identifier("a table's name")?];
            self.expect(". *")?;
            return Ok(FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(table.into())));
        }
        let value = if self.ahead(1).is("->") { self.lambda() } else { self.expression() };
        Ok(tree::argument(*value?))
    }

    /// `x -> body`.
    fn lambda(&mut self) -> Result<Box<Expr>> {
        let name = self.identifier("a parameter's name")?;
        let params = OneOrManyWithParens::One(LambdaFunctionParameter { name, data_type: None });
        self.expect("->")?;
        let body = self.expression()?;
        Ok(Box::new(Expr::Lambda(LambdaFunction { params, body, syntax: LambdaSyntax::Arrow })))
    }

    /// What may follow a call's closing parenthesis.
    fn call_clauses(&mut self, name: Ident, arguments: FunctionArgumentList) -> Result<Box<Expr>> {
        let mut function: Box<Function> = tree::function(name, arguments).into();
        if self.eat("WITHIN GROUP ( ORDER BY") {
            function.within_group = self.sort_keys()?;
            self.expect(")")?;
        }
        if self.eat("FILTER ( WHERE") {
            function.filter = Some(self.expression()?);
            self.expect(")")?;
        }
        function.null_treatment = self.choose(&NULL_TREATMENTS);
        if self.eat("OVER") {
            function.over = Some(match self.at("(") {
                true => WindowType::WindowSpec(self.window()?),
                false => WindowType::NamedWindow(self.identifier("a window")?),
            });
        }
        Ok(Box::new(Expr::Function(*function)))
    }

    /// A window in parentheses. Hive also takes `DISTRIBUTE BY`, `SORT BY` and `CLUSTER BY` here.
    pub(super) fn window(&mut self) -> Result<WindowSpec> {
        self.expect("(")?;
        if self.at_alias() && !FRAME_UNITS.iter().any(|(unit, _)| self.peek().is(unit)) {
            return Err(self
                .error("a window that extends another is not supported")
                .with_hint("repeat its PARTITION BY and ORDER BY here"));
        }
        let (mut partition_by, mut order_by) = (vec![], vec![]);
        if self.eat("CLUSTER BY") {
            partition_by = self.flat("CLUSTER BY", Self::keys)?;
            order_by.extend(partition_by.iter().cloned().map(super::query::ascending));
        } else {
            if self.eat_any(&["PARTITION BY", "DISTRIBUTE BY"]) {
                partition_by = self.keys()?;
            }
            if self.eat_any(&["ORDER BY", "SORT BY"]) {
                order_by = self.sort_keys()?;
            }
        }
        let window_frame = self.choose(&FRAME_UNITS).map(|units| self.frame(units)).transpose()?;
        self.expect(")")?;
        Ok(WindowSpec { window_name: None, partition_by, order_by, window_frame })
    }

    fn frame(&mut self, units: WindowFrameUnits) -> Result<WindowFrame> {
        let has_end = self.eat("BETWEEN");
        let start_bound = self.frame_bound()?;
        let end_bound = has_end.then(|| self.expect("AND").and_then(|()| self.frame_bound()));
        Ok(WindowFrame { units, start_bound, end_bound: end_bound.transpose()? })
    }

    fn frame_bound(&mut self) -> Result<WindowFrameBound> {
        if self.eat("CURRENT ROW") {
            return Ok(WindowFrameBound::CurrentRow);
        }
        let distance = if self.eat("UNBOUNDED") { None } else { Some(self.value_expression()?) };
        if self.eat("PRECEDING") {
            Ok(WindowFrameBound::Preceding(distance))
        } else if self.eat("FOLLOWING") {
            Ok(WindowFrameBound::Following(distance))
        } else {
            Err(self.expected("PRECEDING or FOLLOWING"))
        }
    }
}
