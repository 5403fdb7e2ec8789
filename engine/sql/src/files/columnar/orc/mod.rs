//! ORC's stripes as arrays.

mod footers;
mod times;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Fields, Schema};
use orc_rust::array_decoder::NaiveStripeDecoder;
use orc_rust::projection::ProjectionMask;
use orc_rust::proto::{CalendarKind, Footer, Type};
use orc_rust::reader::metadata::FileMetadata;
use orc_rust::schema::{DataType as OrcType, NamedColumn, RootDataType};
use orc_rust::stripe::{Stripe, StripeMetadata};
use tenon_format::ColumnType;
use tenon_text::{Batches, DataFile, Error, Result};

use self::footers::{Bounded, with_seconds_for_times};
use self::times::{NANOSECONDS, Times};
use super::Format::Orc;
use super::{Columnar, lost_nanoseconds};

const BATCH_ROWS: usize = 8192;

/// The columns of every file of a transactional table.
const ACID_COLUMNS: [&str; 6] =
    ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"];

/// The number by which a footer names ORC's Java library as its writer.
const JAVA_WRITER: u32 = 0;

pub(super) struct OrcFile {
    file: DataFile,
    metadata: FileMetadata,
    types: Vec<Type>,
    fields: Fields,
    is_from_java: bool,
    is_julian: bool,
}

impl OrcFile {
    pub fn open(file: DataFile) -> Result<Self> {
        let mut bytes = Bounded::new(file.open()?, file.bytes);
        let (footer, metadata) = bytes.file_footer().map_err(Orc.damaged(&file.path))?;
        let fields = Fields::from_iter(metadata.root_data_type().children().iter().map(field_of));
        refuse_hidden_rows(&footer, &fields).map_err(|error| error.within(file.path.display()))?;
        let is_from_java = footer.writer() == JAVA_WRITER;
        let is_julian = match footer.calendar() {
            CalendarKind::UnknownCalendar => is_from_java,
            calendar => calendar == CalendarKind::JulianGregorian,
        };
        Ok(Self { file, metadata, types: footer.types, fields, is_from_java, is_julian })
    }

    /// Decodes some columns of a stripe as the types that `root` gives them.
    fn decode(
        &self,
        bytes: &mut Bounded,
        root: &RootDataType,
        stripe: &StripeMetadata,
        selected: &[usize],
    ) -> Result<NaiveStripeDecoder> {
        let columns = selected.iter().map(|at| &root.children()[*at]);
        let fields = columns.clone().map(|column| match column.data_type().to_arrow_data_type() {
            DataType::Timestamp(..) => Field::new(column.name(), NANOSECONDS, true),
            other => Field::new(column.name(), other, true),
        });
        let schema = Arc::new(Schema::new(Fields::from_iter(fields)));
        let mask = ProjectionMask::roots(root, columns.map(|it| it.data_type().column_index()));
        Stripe::new(bytes, &self.metadata, &root.project(&mask), stripe)
            .and_then(|stripe| NaiveStripeDecoder::new(stripe, schema, BATCH_ROWS))
            .map_err(Orc.damaged(&self.file.path))
    }
}

impl Columnar for OrcFile {
    fn fields(&self) -> &Fields {
        &self.fields
    }

    fn part_bytes(&self) -> Vec<u64> {
        self.metadata.stripe_metadatas().iter().map(|stripe| stripe.data_length()).collect()
    }

    fn read(&self, part: usize, selected: &[usize], lenient: bool) -> Result<Batches> {
        let (path, root) = (self.file.path.clone(), self.metadata.root_data_type());
        let stripe = &self.metadata.stripe_metadatas()[part];
        let types = Vec::from_iter(selected.iter().map(|at| root.children()[*at].data_type()));
        let mut bytes = Bounded::new(self.file.open()?, self.file.bytes);
        let zone = bytes.stripe_zone(&self.metadata, stripe, &types).map_err(Orc.damaged(&path))?;
        let times = types.iter().map(|of| Times::of(of, zone.as_deref(), self, stripe));
        let times: Vec<_> = times.collect::<Result<_>>()?;

        let batches = self.decode(&mut bytes, root, stripe, selected)?;
        let needs_seconds =
            |times: &Option<Times>| times.as_ref().is_some_and(Times::needs_seconds);
        let early = selected.iter().zip(&times).filter(|(_, times)| needs_seconds(times));
        let mut seconds = match &Vec::from_iter(early.map(|(at, _)| *at))[..] {
            [] => None,
            early => {
                let root = with_seconds_for_times(&self.types).map_err(Orc.damaged(&path))?;
                Some(self.decode(&mut bytes, &root, stripe, early)?)
            }
        };
        Ok(Box::new(batches.map(move |batch| {
            let batch = batch.map_err(Orc.damaged(&path))?;
            if times.is_empty() {
                return Ok(batch);
            }
            let seconds = seconds.as_mut().and_then(Iterator::next).transpose();
            let seconds = seconds.map_err(Orc.damaged(&path))?;
            let mut seconds = seconds.iter().flat_map(RecordBatch::columns);
            let columns = batch.schema_ref().fields().iter().zip(batch.columns()).zip(&times);
            let columns = columns.map(|((field, array), times)| {
                let seconds = needs_seconds(times).then(|| seconds.next()).flatten();
                let array = match times {
                    Some(times) => times.microseconds(array, seconds, lenient),
                    None => Some(array.clone()),
                };
                Ok((field.name(), array.ok_or_else(|| lost_nanoseconds(&path, field.name()))?))
            });
            Ok(RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>>>()?)?)
        })))
    }

    fn is_julian(&self, _: usize) -> bool {
        self.is_julian
    }
}

fn field_of(column: &NamedColumn) -> Field {
    let (name, of) = (column.name(), column.data_type());
    let sized = match *of {
        OrcType::Char { max_length, .. } => ColumnType::Char(max_length).checked().ok(),
        OrcType::Varchar { max_length, .. } => ColumnType::Varchar(max_length).checked().ok(),
        _ => None,
    };
    sized.map_or_else(|| Field::new(name, of.to_arrow_data_type(), true), |of| of.field(name))
}

/// Refuses a file whose values are not its table's.
fn refuse_hidden_rows(footer: &Footer, fields: &Fields) -> Result<()> {
    let reason = if footer.encryption.is_some() {
        "encrypted ORC is not supported"
    } else if fields.iter().map(|field| field.name()).eq(ACID_COLUMNS)
        && matches!(fields[ACID_COLUMNS.len() - 1].data_type(), DataType::Struct(_))
    {
        "a Hive ACID table is not supported: its files hold deleted rows too"
    } else {
        return Ok(());
    };
    Err(Error::Unsupported(format!("{reason}. Export the table to plain ORC or Parquet first")))
}
