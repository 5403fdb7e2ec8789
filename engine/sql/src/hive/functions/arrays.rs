//! Functions of arrays, maps and structs.

use arrow::datatypes::DataType;
use datafusion::common::{Result, plan_err};
use datafusion::functions::core::expr_fn::{coalesce, greatest, named_struct};
use datafusion::functions_nested::expr_fn::{
    array_element, array_has, array_length, make_array, map_extract, map_keys,
};
use datafusion::functions_nested::sort::array_sort_udf;
use datafusion::logical_expr::{Expr, cast, lit};
use tenon_format::ColumnType;

use crate::hive::function::{ANY, Function, fixed, function};
use crate::hive::operand::{Operand, common_type, to_common_type, type_name};

pub fn all() -> Vec<Function> {
    vec![
        function("array make_array", &[ANY]).at_least(0).variadic().expands(|mut args| {
            for text in args.iter_mut().filter(|arg| arg.is_text()) {
                *text = text.clone().cast(ColumnType::String)?;
            }
            Ok(make_array(to_common_type(args)?))
        }),
        function("size", &[ANY]).expands(|args| {
            let [collection] = fixed(args)?;
            let elements = match collection.data_type {
                DataType::Null => return Ok(lit(-1)),
                DataType::Map(..) => map_keys(collection.expr),
                _ => element_type("size", &collection).map(|_| collection.expr)?,
            };
            Ok(coalesce(vec![cast(array_length(elements), DataType::Int32), lit(-1)]))
        }),
        function("array_contains", &[ANY, ANY]).expands(|args| {
            let [array, value] = fixed(args)?;
            let common = common_type([&element_type("array_contains", &array)?, &value.data_type])?;
            Ok(coalesce(vec![array_has(array.expr, value.convert(&common)?), lit(false)]))
        }),
        function("sort_array", &[ANY]).calls(array_sort_udf),
        function("index", &[ANY, ANY]).expands(index),
        function("struct", &[ANY]).variadic().expands(|args| {
            let fields = (1..).zip(args).flat_map(|(at, arg)| [lit(format!("col{at}")), arg.expr]);
            Ok(named_struct(fields.collect()))
        }),
    ]
}

/// `collection[key]`.
fn index(args: Vec<Operand>) -> Result<Expr> {
    let [collection, key] = fixed(args)?;
    if let DataType::Map(entries, _) = &collection.data_type
        && let DataType::Struct(parts) = entries.data_type()
    {
        let found = map_extract(collection.expr, key.convert(parts[0].data_type())?);
        return Ok(array_element(found, lit(1_i64)));
    }
    element_type("[]", &collection)?;
    // Hive counts from 0 and gives NULL for a negative index. DataFusion counts from 1, counts a
    // negative index from the end, and gives NULL for 0.
    let position = key.cast(ColumnType::BigInt)?.expr + lit(1_i64);
    Ok(array_element(collection.expr, greatest(vec![position, lit(0_i64)])))
}

fn element_type(function: &str, array: &Operand) -> Result<DataType> {
    match &array.data_type {
        DataType::List(element) | DataType::LargeList(element) => Ok(element.data_type().clone()),
        other => plan_err!("{function} takes an array, not {}", type_name(other)),
    }
}
