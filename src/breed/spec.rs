//! The SPEC: a command, and the parameters that fill it in.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toml::Spanned;

use super::domain::{Domain, text_of};
use crate::binary::Patterns;
use crate::format::text;
use crate::{Error, Result};

const MOST_PARAMETERS: usize = 1000;
const MOST_CHOICES: usize = 10_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SpecFile {
    command: Spanned<Command>,
    #[serde(default, with = "humantime_serde")]
    timeout: Option<Duration>,
    #[serde(default)]
    include: Patterns,
    #[serde(default)]
    exclude: Patterns,
    #[serde(default, rename = "parameter")]
    parameters: Vec<Spanned<ParameterTable>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected an array of strings: the program and its arguments. No shell is used")]
enum Command {
    Words(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ParameterTable {
    name: String,
    int: Option<Vec<i64>>,
    float: Option<Vec<f64>>,
    choice: Option<Vec<toml::Value>>,
}

/// A part of one of the command's words.
#[derive(Clone, Debug, PartialEq, Serialize)]
enum Piece {
    Text(String),
    Parameter(usize),
}

/// A command and its parameters, read from a TOML file. It serializes as what tells one campaign from another.
#[derive(Clone, Debug, Serialize)]
pub struct Spec {
    command: Vec<Vec<Piece>>,
    pub(super) names: Vec<String>,
    pub(super) domains: Vec<Domain>,
    pub(super) timeout: Option<Duration>,
    /// The file's folder, where the command runs.
    #[serde(skip)]
    pub(super) folder: PathBuf,
    #[serde(skip)]
    pub(super) include: Patterns,
    #[serde(skip)]
    pub(super) exclude: Patterns,
}

impl Spec {
    /// Reads and checks a SPEC.
    pub fn read(path: &Path) -> Result<Self> {
        let spec = Self::parse(&text::read(path)?, path)?;
        let folder = Path::new(".").join(&spec.folder).canonicalize().map_err(Error::io(&spec.folder))?;
        Ok(Self { folder, ..spec })
    }

    pub(super) fn parse(source: &str, path: &Path) -> Result<Self> {
        let at = |offset: usize, message: &str| Error::input_at(path, text::line_at(source, offset), message);
        let SpecFile { command, timeout, include, exclude, parameters } =
            toml::from_str(source).map_err(|error| at(error.span().map_or(0, |span| span.start), error.message()))?;
        if !(1..=MOST_PARAMETERS).contains(&parameters.len()) {
            return Err(Error::input(path, format!("needs from 1 to {MOST_PARAMETERS} [[parameter]] tables")));
        } else if timeout == Some(Duration::ZERO) {
            return Err(Error::input(path, "`timeout` must be more than zero"));
        }
        let (mut names, mut domains) = (Vec::new(), Vec::new());
        for table in &parameters {
            let (name, fault) = (&table.get_ref().name, |message: String| at(table.span().start, &message));
            if !is_name(name) {
                return Err(fault(format!("{name:?} is not a name: use a letter, then letters, digits, `_` and `-`")));
            } else if names.contains(name) {
                return Err(fault(format!("there is already a parameter named `{name}`")));
            }
            domains.push(table.get_ref().domain().map_err(|message| fault(format!("`{name}` {message}")))?);
            names.push(name.clone());
        }

        let (Command::Words(words), fault) = (command.get_ref(), |message: &str| at(command.span().start, message));
        let command: Vec<_> =
            words.iter().map(|word| pieces(word, &names)).collect::<Result<_, _>>().map_err(|it| fault(&it))?;
        if !matches!(command.first().map(Vec::as_slice), Some([Piece::Text(_)])) {
            return Err(fault("the command must start with a program, which can't be a parameter"));
        }
        let pieces = command.concat();
        if let Some(unused) = (0..names.len()).find(|&index| !pieces.contains(&Piece::Parameter(index))) {
            let message = format!("`{0}` is not used; put \"{{{0}}}\" in the command", names[unused]);
            return Err(at(parameters[unused].span().start, &message));
        }
        let folder = path.parent().unwrap_or(path).to_owned();
        Ok(Self { command, names, domains, timeout, folder, include, exclude })
    }

    /// The files that the command names: as a word, after a flag's `=`, or within a line for a shell.
    pub fn named_files(&self) -> Vec<PathBuf> {
        let words = self.words(&vec![0; self.names.len()]);
        let is_break = |letter: char| letter.is_whitespace() || "=;&|<()'\"".contains(letter);
        let names = words.iter().flat_map(|word| word.split(is_break).chain([word.as_str()]));
        let files: IndexSet<_> = names.map(|name| self.folder.join(name)).filter(|file| file.is_file()).collect();
        files.into_iter().collect()
    }

    pub(super) fn values(&self, input: &[u64]) -> Vec<Value> {
        self.domains.iter().zip(input).map(|(domain, &level)| domain.value(level)).collect()
    }

    pub(super) fn named_values(&self, input: &[u64]) -> IndexMap<String, Value> {
        self.names.iter().cloned().zip(self.values(input)).collect()
    }

    /// The program and its arguments.
    pub(super) fn words(&self, input: &[u64]) -> Vec<String> {
        let text = |piece: &Piece| match *piece {
            Piece::Text(ref text) => text.clone(),
            Piece::Parameter(index) => text_of(&self.domains[index].value(input[index])),
        };
        self.command.iter().map(|word| word.iter().map(text).collect()).collect()
    }

    /// How many inputs there are, or `usize::MAX` if there are more.
    pub(super) fn size(&self) -> usize {
        self.domains.iter().map(|domain| (domain.last() as usize).saturating_add(1)).fold(1, usize::saturating_mul)
    }

    pub(super) fn admits(&self, input: &[u64]) -> bool {
        input.len() == self.domains.len() && self.domains.iter().zip(input).all(|(it, &level)| level <= it.last())
    }
}

impl ParameterTable {
    /// An error reads as the end of "NAME …".
    fn domain(&self) -> Result<Domain, String> {
        match (self.int.as_deref(), self.float.as_deref(), &self.choice) {
            (Some(&[low, high]), None, None) if low <= high => Ok(Domain::Int { low, high }),
            (Some(_), None, None) => Err("needs `int = [low, high]`, with the lower number first".into()),
            (None, Some(&[low, high]), None) if low <= high && low.is_finite() && high.is_finite() => {
                Ok(Domain::float(low, high))
            }
            (None, Some(_), None) => Err("needs `float = [low, high]`: two finite numbers, the lower first".into()),
            (None, None, Some(choices)) if (1..=MOST_CHOICES).contains(&choices.len()) => choice_of(choices),
            (None, None, Some(_)) => Err(format!("needs from 1 to {MOST_CHOICES} choices")),
            _ => Err("needs exactly one of `int`, `float` and `choice`".into()),
        }
    }
}

fn choice_of(choices: &[toml::Value]) -> Result<Domain, String> {
    let mut seen = HashSet::new();
    let checked = choices.iter().map(|choice| match serde_json::to_value(choice).unwrap_or_default() {
        Value::Null | Value::Array(_) | Value::Object(_) => {
            Err(format!("has the choice {choice}, which is not a string, a finite number or a boolean"))
        }
        value if text_of(&value).contains('\0') => Err("has a choice with a NUL, which no argument can hold".into()),
        value if !seen.insert(text_of(&value)) => Err(format!("has the choice {choice} twice")),
        value => Ok(value),
    });
    checked.collect::<Result<_, _>>().map(Domain::Choice)
}

fn is_name_letter(letter: char) -> bool {
    letter.is_alphanumeric() || "_-".contains(letter)
}

fn is_name(text: &str) -> bool {
    text.starts_with(|letter: char| letter.is_alphabetic() || letter == '_') && text.chars().all(is_name_letter)
}

/// The name between braces at the start of `text`, and what follows.
fn braced<'a>(text: &'a str, open: &str, close: &str) -> Option<(&'a str, &'a str)> {
    let inside = text.strip_prefix(open)?;
    let (name, rest) = inside.split_at(inside.find(|letter| !is_name_letter(letter))?);
    Some((name, rest.strip_prefix(close)?)).filter(|_| is_name(name))
}

/// `{name}` is a parameter and `{{name}}` is the text `{name}`. Any other brace is itself, so JSON needs no escapes.
fn pieces(word: &str, names: &[String]) -> Result<Vec<Piece>, String> {
    if word.contains('\0') {
        return Err("the command has a NUL, which no argument can hold".into());
    }
    let (mut pieces, mut text, mut rest) = (Vec::new(), String::new(), word);
    while let Some(letter) = rest.chars().next() {
        if let Some((name, after)) = braced(rest, "{{", "}}") {
            text.extend(["{", name, "}"]);
            rest = after;
        } else if let Some((name, after)) = braced(rest, "{", "}") {
            let unknown = || format!("there is no parameter named `{name}`; for the text itself, write {{{{{name}}}}}");
            let index = names.iter().position(|known| known == name).ok_or_else(unknown)?;
            pieces.extend([Piece::Text(std::mem::take(&mut text)), Piece::Parameter(index)]);
            rest = after;
        } else {
            text.push(letter);
            rest = &rest[letter.len_utf8()..];
        }
    }
    pieces.push(Piece::Text(text));
    pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
    Ok(pieces)
}
