//! A plan as `EXPLAIN` prints it: what each scan is left to read, and then the operators.

use std::sync::Arc;

use datafusion::physical_plan::{ExecutionPlan, displayable};
use hformat::Result;
use hformat_datafusion::{BucketJoinExec, HiveScanExec};

fn describe(plan: &Arc<dyn ExecutionPlan>, depth: usize, scans: &mut String, operators: &mut String) -> Result<()> {
    let mut line = displayable(&**plan).one_line().to_string();
    if let Some(scan) = plan.downcast_ref::<HiveScanExec>() {
        let pruning = scan.pruning()?.join(", ");
        *scans += &format!("{} reads {pruning}\n", scan.table_name());
        line = line.replace(&format!(", {pruning}"), "");
    }
    // It only lets other tasks run.
    let is_shown = plan.name() != "CooperativeExec";
    if is_shown {
        *operators += &format!("{}{}\n", "  ".repeat(depth), line.trim_end());
    }
    let inputs = plan.downcast_ref::<BucketJoinExec>().map_or_else(|| plan.children(), |join| join.sides().into());
    inputs.into_iter().try_for_each(|input| describe(input, depth + usize::from(is_shown), scans, operators))
}

pub(super) fn text(plan: &Arc<dyn ExecutionPlan>) -> Result<String> {
    let (mut scans, mut operators) = (String::new(), String::new());
    describe(plan, 0, &mut scans, &mut operators)?;
    Ok(format!("{scans}\n{operators}").trim_start().to_owned())
}
