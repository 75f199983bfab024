//! One definition of `analyze`'s choices, for the library and the command line.

/// What to ask of a table. Column names are matched whatever their case.
#[derive(Clone, Debug, clap::Args)]
pub struct Question {
    /// The column that holds the result
    #[arg(long, value_name = "COLUMN", default_value = "ce")]
    pub response: String,
    /// The columns whose effects are in question [default: each setting that varies]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub factors: Vec<String>,
    /// Lower is better [default for seconds, cost, kept, evaluations and faults_lost]
    #[arg(long)]
    pub minimize: bool,
    /// Measure each result from the best one of its suite and kind of requirement, so that suites can be pooled
    #[arg(long)]
    pub relative: bool,
    /// Use only the rows with this value. Repeat it to allow several values, or to test several columns
    #[arg(long = "where", value_name = "COLUMN=VALUE")]
    pub filters: Vec<String>,
    /// Also predict the result of a setting. May be repeated
    #[arg(long, value_name = "A=X,B=Y")]
    pub predict: Vec<String>,
    /// The column that names the suite [default: suite]
    #[arg(long, value_name = "COLUMN")]
    pub suite: Option<String>,
    /// The column that holds the run time [default: seconds]
    #[arg(long, value_name = "COLUMN")]
    pub time: Option<String>,
}

impl Question {
    /// Asks how every setting that varies affects this column.
    pub fn about(response: &str) -> Self {
        let (factors, filters, predict) = Default::default();
        Self {
            response: response.into(),
            factors,
            minimize: false,
            relative: false,
            filters,
            predict,
            suite: None,
            time: None,
        }
    }
}
