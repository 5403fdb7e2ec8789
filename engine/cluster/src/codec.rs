//! A stage on the wire: its columns as an Arrow stream with no rows, and the rest as their metadata.

use std::collections::HashMap;
use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::common::{Result, internal_datafusion_err, internal_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{
    ComposedPhysicalExtensionCodec, PhysicalExtensionCodec, PhysicalProtoConverterExtension,
};

use crate::stage::{Description, StageExec};

/// Ballista's operators and ours. Every process must list them in the same order.
pub fn codec() -> Arc<dyn PhysicalExtensionCodec> {
    let ballista = Arc::new(BallistaPhysicalExtensionCodec::default());
    Arc::new(ComposedPhysicalExtensionCodec::new(vec![Arc::new(StageCodec), ballista]))
}

#[derive(Debug)]
struct StageCodec;

impl PhysicalExtensionCodec for StageCodec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(StageExec { description, .. }) = node.downcast_ref() else {
            return internal_err!("{} is not a stage", node.name());
        };
        let Description { order, number, schema, tasks, readers, routed_inputs } = description;
        let metadata = [
            ("order", order.to_string()),
            ("number", number.to_string()),
            ("tasks", tasks.to_string()),
            ("readers", readers.to_string()),
            ("routed", routed_inputs.iter().map(|is| if *is { 'y' } else { 'n' }).collect()),
        ];
        let metadata = HashMap::from(metadata.map(|(key, value)| (key.to_owned(), value)));
        let schema = Schema::new_with_metadata(schema.fields().clone(), metadata);
        Ok(StreamWriter::try_new(bytes, &schema)?.finish()?)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = StreamReader::try_new(bytes, None)?.schema();
        let text = |key| schema.metadata().get(key);
        let number = |key| text(key)?.parse().ok();
        let description = || {
            Some(Description {
                order: text("order")?.as_str().into(),
                number: number("number")?,
                schema: Arc::new(Schema::new(schema.fields().clone())),
                tasks: number("tasks")?,
                readers: number("readers")?,
                routed_inputs: text("routed")?.chars().map(|is| is == 'y').collect(),
            })
        };
        let description =
            description().ok_or_else(|| internal_datafusion_err!("a stage is incomplete"))?;
        Ok(Arc::new(StageExec::new(description, inputs.to_vec())?))
    }
}
