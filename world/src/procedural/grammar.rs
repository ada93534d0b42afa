//! Expands a shape grammar, whose rules may be recursive, into finite lists of parts: one list per rule and depth.

use super::{Analytic, ProceduralShape, past_limit};
use crate::{Affine, limits, quoted};
use nalgebra::Vector3;
use std::collections::HashMap;
use tandem_kernels::procedural::{Bounds, Grammar, GrammarPart, ProceduralKind, Solid, SolidKind};
use tandem_tiles::ProceduralData;

/// Boxes around rotated boxes grow at each level. To tighten a bound, up to this many of the outermost are replaced by
/// their children.
const MAX_REFINEMENTS: usize = 24;
/// Padding of a part's bounds against rounding error, relative to its size.
const MARGIN: f64 = 1e-4;

#[derive(Clone, Copy)]
pub enum Target {
    Shape(Analytic),
    /// A rule's index, and an optional depth override.
    Rule(usize, Option<u32>),
}

/// One transformed shape or rule on the right-hand side of a rule.
pub struct RuleItem {
    pub target: Target,
    pub transform: Affine,
    /// By default that of the item or node that holds it.
    pub material: Option<u32>,
    /// The item is present if the random number that its whole list shares falls in this range, and a random number of
    /// its own is below `probability`.
    pub when: [f32; 2],
    pub probability: f32,
}

pub struct RuleDef {
    pub name: String,
    pub items: Vec<RuleItem>,
    /// Used instead of `items` when the recursion depth runs out.
    pub terminal_items: Vec<RuleItem>,
}

pub struct RuleError {
    pub rule: usize,
    /// The item that it is about, if any, counting the rule's `items` and then its `terminal_items`.
    pub item: Option<usize>,
    pub message: String,
}

/// An item that names a rule.
struct Edge<'a> {
    from: usize,
    to: usize,
    index: usize,
    item: &'a RuleItem,
}

#[derive(Default)]
pub struct RuleSet {
    rules: Vec<RuleDef>,
    /// `log_growth[from][to]` is the log of the largest volume scale along any chain of items between two rules, or −∞
    /// if there is no chain.
    log_growth: Vec<Vec<f64>>,
}

fn log_volume_scale(item: &RuleItem) -> f64 {
    item.transform.linear.determinant().abs().max(f64::MIN_POSITIVE).ln()
}

impl RuleSet {
    /// Checks that every recursion terminates and shrinks.
    pub fn new(rules: Vec<RuleDef>) -> Result<Self, RuleError> {
        let mut edges = Vec::new();
        for (from, rule) in rules.iter().enumerate() {
            let error = |item, message| Err(RuleError { rule: from, item, message });
            let rule_error = |why: String| error(None, format!("the rule {}: {why}", quoted(&rule.name)));
            if from >= limits::RULES {
                return rule_error(past_limit("rules", limits::RULES));
            } else if rules[..from].iter().any(|earlier| earlier.name == rule.name) {
                return rule_error("there is another of that name".into());
            } else if rule.items.len().max(rule.terminal_items.len()) > Grammar::MAX_PARTS as usize {
                return rule_error(past_limit("copies", Grammar::MAX_PARTS));
            }
            for (index, item) in rule.items.iter().chain(&rule.terminal_items).enumerate() {
                if item.when[0] > item.when[1] {
                    return error(Some(index), "`when` runs from its lower number to its higher".into());
                }
                if let Target::Rule(to, _) = item.target {
                    edges.push(Edge { from, to, index, item });
                }
            }
        }
        let mut log_growth = vec![vec![f64::NEG_INFINITY; rules.len()]; rules.len()];
        for &Edge { from, to, item, .. } in &edges {
            log_growth[from][to] = log_growth[from][to].max(log_volume_scale(item));
        }
        // Floyd-Warshall, for the longest paths.
        for via in 0..rules.len() {
            for from in 0..rules.len() {
                for to in 0..rules.len() {
                    log_growth[from][to] =
                        log_growth[from][to].max((log_growth[from][via] + log_growth[via][to]).min(1e9));
                }
            }
        }
        edges.retain(|edge| log_growth[edge.to][edge.from].is_finite());
        let error = |edge: &Edge, reason: &str| RuleError {
            rule: edge.from,
            item: Some(edge.index),
            message: format!("the rule {} {reason}", quoted(&rules[edge.from].name)),
        };
        if let Some(edge) = edges.iter().find(|edge| edge.index >= rules[edge.from].items.len()) {
            return Err(error(edge, "never ends: its `end` leads back to it"));
        }
        let cycle_growth = |&Edge { from, to, item, .. }: &Edge| {
            log_volume_scale(item) + if from == to { 0.0 } else { log_growth[to][from] }
        };
        if let Some(edge) = edges.iter().find(|edge| cycle_growth(edge) > -1e-9) {
            return Err(error(edge, "never shrinks: by this copy it comes back no smaller than it was"));
        }
        Ok(Self { rules, log_growth })
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.rules.iter().position(|rule| rule.name == name)
    }

    /// Expands a rule to `depth`, with seed 0.
    pub fn expand(&self, rule: usize, depth: u32) -> Result<ProceduralShape, String> {
        let mut expander = Expander {
            grammar: self,
            default_depth: depth,
            lists: Vec::new(),
            memo: HashMap::new(),
            parts: Vec::new(),
        };
        let root = expander.expand_rule(rule, depth, 1)?;
        let list = &expander.lists[root];
        let [min, max] = list.bounds;
        if list.contents.is_empty() {
            return Err("at that depth it shows nothing; a rule that names itself needs an `end`".into());
        } else if list.min_size < limits::MIN_RELATIVE_SIZE * (max - min).max() {
            return Err(format!(
                "at that depth its smallest piece is past the limit of {:e} of the whole",
                limits::MIN_RELATIVE_SIZE
            ));
        }
        let kind = ProceduralKind::Grammar(Grammar { seed: 0, list: [list.first, list.contents.len() as u32] });
        let data = ProceduralData::new(kind, Bounds { min: min.cast(), max: max.cast() });
        Ok(ProceduralShape::new(ProceduralData { parts: expander.parts.into(), ..data }, list.solids))
    }
}

impl ProceduralShape {
    /// The same expansion of a rule, with other random choices.
    pub fn with_seed(mut self, seed: u32) -> Self {
        if let ProceduralKind::Grammar(grammar) = &mut self.data.kind {
            grammar.seed = seed;
        }
        self
    }
}

type MinMax = [Vector3<f64>; 2];

#[derive(Clone, Copy)]
enum Content {
    Solid(Solid),
    List(usize),
}

struct PartList {
    first: u32,
    contents: Vec<(Content, Affine)>,
    bounds: MinMax,
    solids: f64,
    /// The size of its smallest analytic shape.
    min_size: f64,
    /// Max nesting depth of lists, counting this one.
    nesting: u32,
}

struct Expander<'a> {
    grammar: &'a RuleSet,
    default_depth: u32,
    lists: Vec<PartList>,
    memo: HashMap<(usize, u32), usize>,
    parts: Vec<GrammarPart>,
}

fn too_deep() -> String {
    format!("at that depth it is past the limit of {} rules within each other", Grammar::MAX_NESTING)
}

impl Expander<'_> {
    /// An upper bound on the support function, `max(dot(p, direction))` over the content's points. `direction` need not
    /// be normalised.
    fn loose_support(&self, content: Content, direction: Vector3<f64>) -> f64 {
        match content {
            Content::Solid(solid) if solid.kind() == SolidKind::Sphere => direction.norm(),
            Content::Solid(solid) => direction.abs().dot(&solid.half_extents().cast()),
            Content::List(list) => {
                let [low, high] = self.lists[list].bounds.map(|corner| corner.component_mul(&direction));
                low.sup(&high).sum()
            }
        }
    }

    /// A tighter bound than [`Self::loose_support`], by a best-first descent into nested lists.
    fn support(&self, part: (Content, Affine), direction: Vector3<f64>) -> f64 {
        let bound = |(content, transform): (Content, Affine), direction: Vector3<f64>, offset: f64| {
            let offset = offset + direction.dot(&transform.position);
            let direction = transform.linear.tr_mul(&direction);
            (offset + self.loose_support(content, direction), content, direction, offset)
        };
        let mut frontier = vec![bound(part, direction, 0.0)];
        let mut tightest = f64::MAX;
        for _ in 0..MAX_REFINEMENTS {
            let outermost = (0..frontier.len())
                .fold(0, |best, index| if frontier[index].0 > frontier[best].0 { index } else { best });
            let (upper_bound, content, direction, offset) = frontier.swap_remove(outermost);
            tightest = tightest.min(upper_bound);
            let Content::List(list) = content else { break };
            frontier.extend(self.lists[list].contents.iter().map(|&part| bound(part, direction, offset)));
        }
        tightest
    }

    /// Returns the index of the list for `rule` at `depth`, building it if necessary.
    fn expand_rule(&mut self, rule: usize, depth: u32, nesting: u32) -> Result<usize, String> {
        if let Some(&index) = self.memo.get(&(rule, depth)) {
            return if nesting + self.lists[index].nesting - 1 > Grammar::MAX_NESTING {
                Err(too_deep())
            } else {
                Ok(index)
            };
        } else if nesting > Grammar::MAX_NESTING {
            return Err(too_deep());
        }
        let RuleSet { rules, log_growth } = self.grammar;
        let bounds = [f64::MAX, f64::MIN].map(Vector3::repeat);
        let mut parts = Vec::new();
        let mut list = PartList { first: 0, contents: Vec::new(), bounds, solids: 0.0, min_size: f64::MAX, nesting: 1 };
        for item in if depth == 0 && log_growth[rule][rule].is_finite() {
            &rules[rule].terminal_items
        } else {
            &rules[rule].items
        } {
            let content = match item.target {
                Target::Shape(shape) => Content::Solid(shape.kind.into()),
                Target::Rule(other, depth_override) => {
                    let depth = if log_growth[other][rule].is_finite() {
                        depth_override.unwrap_or(depth).min(depth - 1)
                    } else {
                        depth_override.unwrap_or(self.default_depth)
                    };
                    Content::List(self.expand_rule(other, depth, nesting + 1)?)
                }
            };
            if let Some(part) = self.add_part(&mut list, item, content)? {
                parts.push(part);
            }
        }
        list.first = self.parts.len() as u32;
        self.parts.extend(parts);
        if self.parts.len() > limits::RULE_PARTS {
            return Err(format!("over all depths its rules are past the limit of {} copies", limits::RULE_PARTS));
        }
        self.lists.push(list);
        Ok(*self.memo.entry((rule, depth)).or_insert(self.lists.len() - 1))
    }

    /// Adds an item to `list` and returns its part for the kernels, or `None` if it is empty.
    fn add_part(&self, list: &mut PartList, item: &RuleItem, content: Content) -> Result<Option<GrammarPart>, String> {
        let &RuleItem { target, transform, material, when: choice_range, probability } = item;
        let transform = if let Target::Shape(shape) = target { transform.prescaled(shape.size) } else { transform };
        let material = material.unwrap_or(tandem_kernels::NONE);
        let (solid, part_range, solids, min_size, nesting) = match content {
            Content::Solid(solid) => (solid, [0; 2], 1.0, 2.0, 0),
            Content::List(inner) => match &self.lists[inner] {
                inner if inner.contents.is_empty() => return Ok(None),
                it => (SolidKind::Box.into(), [it.first, it.contents.len() as u32], it.solids, it.min_size, it.nesting),
            },
        };
        let [low, high] = [-1.0, 1.0].map(|sign| {
            Vector3::from_fn(|axis, _| sign * self.support((content, transform), Vector3::ith(axis, sign)))
        });
        let margin = MARGIN * (high - low).max() + 1e-6 * low.amax().max(high.amax());
        let low = low.add_scalar(-margin);
        let high = high.add_scalar(margin);
        let to_local = match transform.inverse_linear() {
            Some(to_local) if margin < 1e-6 * limits::MAGNITUDE => to_local,
            _ => return Err("a copy in it is past the limits of scale".into()),
        };
        list.contents.push((content, transform));
        list.bounds = [list.bounds[0].inf(&low), list.bounds[1].sup(&high)];
        list.solids += solids * f64::from(probability * (choice_range[1] - choice_range[0]));
        list.min_size =
            list.min_size.min(min_size * transform.linear.column_iter().map(|axis| axis.norm()).fold(0.0, f64::max));
        list.nesting = list.nesting.max(nesting + 1);
        let bounds = Bounds { min: low.cast(), max: high.cast() };
        let position = transform.position.cast();
        Ok(Some(GrammarPart {
            bounds,
            choice_range,
            probability,
            material,
            list: part_range,
            solid,
            position,
            to_local: crate::affine::to_mat3(to_local),
        }))
    }
}
