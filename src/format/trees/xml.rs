//! The XML file. Calls nest as they do in the tree, and carry their node numbers so that the tree reads back as it was.

use std::error::Error as StdError;
use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

use quick_xml::events::{BytesEnd, BytesStart, Event};
use quick_xml::{Reader, Writer, XmlVersion};
use serde::Deserialize;
use serde::de::value::{Error as WordError, StrDeserializer};

use super::escape::{escape, unescape};
use super::{DEPTH_LIMIT, outcome_word};
use crate::format::text::line_at;
use crate::tree::{CallTree, Forest, Frame, FrameId, NodeId, Outcome, SourceLine, TestTree};
use crate::{Error, Result};

const VERSION: u32 = 1;
const ROOT: &str = "callgrove-trees";
/// Deeper elements are indented no further, or a deep tree's file would be mostly spaces.
const INDENT: &str = "                                                                ";

type Fault = Box<dyn StdError>;

pub fn write(forest: &Forest, out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    let mut xml = Elements { writer: Writer::new(out), open: Vec::new() };
    xml.add(0, ROOT, &[("version", &VERSION.to_string())], true)?;
    for (id, frame) in forest.frames.iter().enumerate() {
        let (id, line) = (id.to_string(), frame.source.as_ref().map_or(0, |source| source.line).to_string());
        let mut attributes = vec![("id", &*id), ("name", &frame.name)];
        attributes.extend(frame.source.iter().flat_map(|source| [("file", &*source.file), ("line", &line)]));
        attributes.extend(frame.is_test_code.then_some(("test-code", "true")));
        xml.add(1, "frame", &attributes, false)?;
    }
    for test in &forest.tests {
        let (outcome, seconds) = (outcome_word(test.outcome).to_string(), test.seconds.to_string());
        xml.add(1, "test", &[("name", &test.name), ("outcome", &outcome), ("seconds", &seconds)], true)?;
        test.after.iter().try_for_each(|earlier| xml.add(2, "after", &[("test", earlier)], false))?;
        test.doubts.iter().try_for_each(|doubt| xml.add(2, "doubt", &[("reason", doubt)], false))?;
        for visit in test.tree.walk() {
            let (node, frame) = (visit.node.0.to_string(), visit.frame.0.to_string());
            xml.add(visit.depth + 2, "call", &[("node", &node), ("frame", &frame)], !visit.is_leaf)?;
        }
    }
    xml.close_to(0)?;
    writeln!(xml.writer.get_mut())
}

/// Writes elements by depth, and closes them as the depth falls.
struct Elements<'a> {
    writer: Writer<&'a mut dyn Write>,
    open: Vec<&'static str>,
}

impl Elements<'_> {
    fn add(
        &mut self,
        depth: usize,
        name: &'static str,
        attributes: &[(&str, &str)],
        is_parent: bool,
    ) -> io::Result<()> {
        self.close_to(depth)?;
        let mut element = BytesStart::new(name);
        attributes.iter().for_each(|&(key, value)| element.push_attribute((key, &*escape(value))));
        self.line(if is_parent { Event::Start(element) } else { Event::Empty(element) })?;
        self.open.extend(is_parent.then_some(name));
        Ok(())
    }

    fn close_to(&mut self, depth: usize) -> io::Result<()> {
        let closing = self.open.split_off(depth);
        for (level, name) in closing.into_iter().enumerate().rev() {
            self.indented(depth + level, Event::End(BytesEnd::new(name)))?;
        }
        Ok(())
    }

    fn line(&mut self, event: Event) -> io::Result<()> {
        self.indented(self.open.len(), event)
    }

    fn indented(&mut self, depth: usize, event: Event) -> io::Result<()> {
        write!(self.writer.get_mut(), "\n{}", &INDENT[..INDENT.len().min(2 * depth)])?;
        self.writer.write_event(event)
    }
}

pub fn parse(path: &Path, text: &str) -> Result<Forest> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    Parser::default()
        .run(&mut reader)
        .map_err(|fault| Error::input_at(path, line_at(text, text.len().min(reader.buffer_position() as usize)), fault))
}

/// An open element.
#[derive(Clone, Copy)]
enum Place {
    Root,
    /// A test, at its root node, or a call.
    Node(NodeId),
    Leaf,
}

#[derive(Default)]
struct Parser {
    forest: Forest,
    open: Vec<Place>,
    is_complete: bool,
    /// The open test's nodes, each with its parent and frame.
    calls: Vec<(NodeId, NodeId, FrameId)>,
}

impl Parser {
    fn run(mut self, reader: &mut Reader<&[u8]>) -> Result<Forest, Fault> {
        loop {
            match reader.read_event().map_err(|error| format!("the file is truncated or damaged: {error}"))? {
                Event::Start(element) => {
                    let place = self.start(&element)?;
                    self.open.push(place);
                }
                Event::End(_) => self.end()?,
                Event::Eof if self.is_complete => return Ok(self.forest),
                Event::Eof => return Err(format!("the file ends before </{ROOT}>: it is truncated").into()),
                Event::Text(text) if !text.xml10_content().trim().is_empty() => {
                    return Err("this text is not part of a callgrove tree file".into());
                }
                _ => {}
            }
        }
    }

    fn start(&mut self, element: &BytesStart) -> Result<Place, Fault> {
        let (frames, tests) = (&mut self.forest.frames, &mut self.forest.tests);
        match (self.open.last().copied(), element.name().0, tests.last_mut()) {
            (None, ROOT, _) if !self.is_complete => match required(element, "version")? {
                VERSION => return Ok(Place::Root),
                found => {
                    let advice = "use the callgrove that wrote it";
                    Err(format!("has format version {found}, but this callgrove reads version {VERSION}; {advice}"))?
                }
            },
            (Some(Place::Root), "frame", _) => {
                if required::<usize>(element, "id")? != frames.len() {
                    Err(format!("frames are numbered in order, so this one's id should be {}", frames.len()))?;
                }
                let source = match optional(element, "file")? {
                    Some(file) => Some(SourceLine { file, line: required(element, "line")? }),
                    None => None,
                };
                let is_test_code = optional(element, "test-code")?.unwrap_or(false);
                frames.push(Frame { name: required(element, "name")?, source, is_test_code });
            }
            (Some(Place::Root), "test", _) => {
                let outcome: String = required(element, "outcome")?;
                tests.push(TestTree {
                    name: required(element, "name")?,
                    outcome: Outcome::deserialize(StrDeserializer::<WordError>::new(&outcome))?,
                    seconds: required(element, "seconds")?,
                    after: Vec::new(),
                    doubts: Vec::new(),
                    tree: CallTree::default(),
                });
                return Ok(Place::Node(NodeId::ROOT));
            }
            (Some(Place::Node(NodeId::ROOT)), "after", Some(test)) => test.after.push(required(element, "test")?),
            (Some(Place::Node(NodeId::ROOT)), "doubt", Some(test)) => test.doubts.push(required(element, "reason")?),
            (Some(Place::Node(parent)), "call", _) => {
                if self.open.len() - 2 >= DEPTH_LIMIT {
                    Err(format!("a path is longer than the limit of {DEPTH_LIMIT} calls"))?;
                }
                let node = NodeId(required::<std::num::NonZeroU32>(element, "node")?.get());
                self.calls.push((node, parent, FrameId(required(element, "frame")?)));
                return Ok(Place::Node(node));
            }
            (_, name, _) => Err(format!("<{}> does not belong here in a callgrove tree file", escape(name)))?,
        }
        Ok(Place::Leaf)
    }

    fn end(&mut self) -> Result<(), Fault> {
        match (self.open.pop(), self.forest.tests.last_mut()) {
            (Some(Place::Root), _) => self.is_complete = true,
            (Some(Place::Node(NodeId::ROOT)), Some(test)) => {
                self.calls.sort_unstable();
                if self.calls.iter().zip(1..).any(|(&(node, ..), number)| node.0 != number) {
                    Err("this test's nodes should be numbered from 1, each once")?;
                }
                test.tree =
                    CallTree::from_nodes(self.calls.drain(..).map(|(_, parent, frame)| (parent, frame)).collect())?;
            }
            _ => {}
        }
        Ok(())
    }
}

fn optional<T: FromStr>(element: &BytesStart, key: &str) -> Result<Option<T>, Fault> {
    let Some(attribute) = element.try_get_attribute(key)? else { return Ok(None) };
    let value = attribute.normalized_value(XmlVersion::Explicit1_0)?;
    Ok(Some(unescape(&value).parse().map_err(|_| format!("{key} cannot be {value:?}"))?))
}

fn required<T: FromStr>(element: &BytesStart, key: &str) -> Result<T, Fault> {
    optional(element, key)?.ok_or_else(|| format!("<{}> has no {key}", element.name().0).into())
}
