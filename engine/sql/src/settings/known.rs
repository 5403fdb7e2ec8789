//! The settings that Tenon acts on or refuses. Any other of Hive's or Hadoop's is only kept.

/// A setting, with its value until it is set.
pub struct Setting {
    pub name: &'static str,
    /// Empty if the setting starts unset.
    pub(super) default: &'static str,
    pub(super) values: Values,
}

/// What a setting can be set to, in any case.
pub(super) enum Values {
    Flag,
    Integer,
    /// A whole number above 0.
    Count,
    /// A number of bytes, with or without a unit.
    Size,
    OneOf(&'static [&'static str]),
    /// Any value but these would change rows or guard writes in a way that Tenon lacks.
    /// The text says what Tenon does instead.
    Only(&'static [&'static str], &'static str),
}

use Values::{Count, Flag, Integer, OneOf, Only, Size};

macro_rules! honoured {
    ($($constant:ident: $name:literal = $default:literal, $values:expr;)*) => {
        $(pub const $constant: Setting = Setting { name: $name, default: $default, values: $values };)*
        const HONOURED: &[Setting] = &[$($constant),*];
    };
}

honoured! {
    JOIN_STRATEGY: "tenon.join.strategy" = "auto",
        OneOf(&["auto", "smb", "bucket-map", "map", "reduce-side", "cartesian"]);
    SHARE_SCANS: "tenon.scan.share" = "true", Flag;
    TASK_ROWS: "tenon.cluster.task.rows" = "", Count;
    LENIENT: "tenon.text.lenient" = "false", Flag;
    ADVICE_FILE_SIZE: "tenon.advice.file.size" = "128MB", Size;
    ADVICE_TASK_MEMORY: "tenon.advice.task.memory" = "", Size;

    HINTED_SMB: "hive.optimize.bucketmapjoin.sortedmerge" = "true", Flag;
    AUTO_SMB: "hive.auto.convert.sortmerge.join" = "true", Flag;
    BUCKET_MAP: "hive.optimize.bucketmapjoin" = "true", Flag;
    AUTO_MAP: "hive.auto.convert.join" = "true", Flag;
    ENFORCE_SMB: "hive.enforce.sortmergebucketmapjoin" = "false", Flag;
    ENFORCE_BUCKET_MAP: "hive.enforce.bucketmapjoin" = "false", Flag;
    PARALLEL: "hive.exec.parallel" = "true", Flag;
    REDUCERS: "mapreduce.job.reduces" = "-1", Integer;

    MODE: "hive.mapred.mode" = "", OneOf(&["strict", "nonstrict"]);
    CHECK_PRODUCTS: "hive.strict.checks.cartesian.product" = "false", Flag;
    CHECK_LARGE_QUERY: "hive.strict.checks.large.query" = "false", Flag;
    CHECK_PARTITION_FILTER: "hive.strict.checks.no.partition.filter" = "false", Flag;
    CHECK_ORDER_LIMIT: "hive.strict.checks.orderby.no.limit" = "false", Flag;
    NULLS_LAST: "hive.default.nulls.last" = "false", Flag;

    DYNAMIC_PARTITIONS: "hive.exec.dynamic.partition" = "true", Flag;
    DYNAMIC_MODE: "hive.exec.dynamic.partition.mode" = "nonstrict", OneOf(&["strict", "nonstrict"]);
    PARTITIONS_MAX: "hive.exec.max.dynamic.partitions" = "10000", Integer;
    PARTITIONS_PER_NODE_MAX: "hive.exec.max.dynamic.partitions.pernode" = "", Integer;
    FILES_MAX: "hive.exec.max.created.files" = "", Integer;
    REFUSE_EMPTY_PARTITION: "hive.error.on.empty.partition" = "false", Flag;
    INSERT_INTO_EXTERNAL: "hive.insert.into.external.tables" = "true", Flag;
    IGNORE_MISSING_ON_DROP: "hive.exec.drop.ignorenonexistent" = "true", Flag;
    FILE_FORMAT: "hive.default.fileformat" = "textfile",
        OneOf(&["textfile", "parquet", "orc", "sequencefile", "rcfile"]);

    PRINT_HEADER: "hive.cli.print.header" = "false", Flag;
    IGNORE_ERRORS: "hive.cli.errors.ignore" = "false", Flag;
    QUALIFY_HEADINGS: "hive.resultset.use.unique.column.names" = "true", Flag;
    SUBSTITUTE: "hive.variable.substitute" = "true", Flag;
}

const fn only(name: &'static str, values: &'static [&'static str], why: &'static str) -> Setting {
    Setting { name, default: "", values: Only(values, why) }
}

const BY_POSITION: &str =
    "a number in GROUP BY or ORDER BY is a column's position wherever it can be";
const SUBFOLDERS: &str = "a table's subfolders are always read";
const ANY_PARTITIONS: &str = "a query may read any number of partitions";

const FIXED: &[Setting] = &[
    only(
        "hive.exec.default.partition.name",
        &["__hive_default_partition__"],
        "NULL's folder is always named __HIVE_DEFAULT_PARTITION__",
    ),
    only("hive.groupby.position.alias", &["true"], BY_POSITION),
    only("hive.orderby.position.alias", &["true"], BY_POSITION),
    only("hive.groupby.orderby.position.alias", &["true"], BY_POSITION),
    only("hive.support.quoted.identifiers", &["column"], "backticks hold a name, not a pattern"),
    only("hive.local.time.zone", &["utc", "gmt", "etc/utc"], "times are always in UTC"),
    only("hive.compat", &["0.12"], "dividing two integers always gives a DOUBLE"),
    only("hive.lazysimple.extended_boolean_literal", &["false"], "text has only true and false"),
    only("hive.cli.print.escape.crlf", &["false"], "use --format csv or --format json"),
    only("hive.fetch.output.serde", &[], "use --format"),
    only("hive.mapred.supports.subdirectories", &["true"], SUBFOLDERS),
    only("mapred.input.dir.recursive", &["true"], SUBFOLDERS),
    only("mapreduce.input.fileinputformat.input.dir.recursive", &["true"], SUBFOLDERS),
    only("hive.limit.query.max.table.partition", &["-1"], ANY_PARTITIONS),
    only("hive.metastore.limit.partition.request", &["-1"], ANY_PARTITIONS),
    only("hive.query.timeout.seconds", &["0", "0s"], "a query runs until it is cancelled"),
    only("hive.security.authorization.enabled", &["false"], "file permissions guard a warehouse"),
    only("hive.metastore.warehouse.dir", &[], "give the folder with --warehouse"),
];

/// Every setting whose value is checked.
pub(super) fn all() -> impl Iterator<Item = &'static Setting> {
    HONOURED.iter().chain(FIXED)
}

/// The names of the settings that have an effect.
pub fn names() -> impl Iterator<Item = &'static str> {
    HONOURED.iter().map(|setting| setting.name)
}
