//! From rules that may name each other and themselves, to lists of parts that end: one for each rule and depth.

use crate::problem::quoted;
use crate::{Placement, Problem, limits};
use nalgebra::Vector3;
use std::collections::HashMap;
use tandem_kernels::figure::{Bounds, Form, Kind, Part, Rule, Solid};
use tandem_tiles::FigureData;

/// Boxes around boxes that are turned grow at each level. So many of the outermost are opened, to find a tighter one.
const OPENINGS: usize = 24;
/// Of a part's size, for rounding.
const MARGIN: f64 = 1e-4;

#[derive(Clone, Copy)]
pub enum Target {
    Solid(Solid),
    /// By index, and with a depth of its own.
    Rule(usize, Option<u32>),
}

pub struct Copy {
    pub target: Target,
    pub placement: Placement,
    pub material: u32,
    pub when: [f32; 2],
    pub chance: f32,
    pub mention: Problem,
}

pub struct Written {
    pub name: String,
    pub copies: Vec<Copy>,
    /// In place of those, where the depth has run out.
    pub end: Vec<Copy>,
}

#[derive(Default)]
pub struct Rules {
    all: Vec<Written>,
    /// From each to each: the logarithm of the most that a chain of copies scales a volume by; −∞ if there is none.
    growth: Vec<Vec<f64>>,
}

fn growth_of(copy: &Copy) -> f64 {
    copy.placement.linear.determinant().abs().max(f64::MIN_POSITIVE).ln()
}

impl Rules {
    pub fn new(all: Vec<Written>) -> Result<Self, Problem> {
        let mut growth = vec![vec![f64::NEG_INFINITY; all.len()]; all.len()];
        let links =
            || {
                let copies = all.iter().enumerate().flat_map(|(from, rule)| {
                    rule.copies
                        .iter()
                        .map(move |it| (from, it, false))
                        .chain(rule.end.iter().map(move |it| (from, it, true)))
                });
                copies.filter_map(|(from, copy, is_end)| {
                    if let Target::Rule(to, _) = copy.target { Some((from, to, copy, is_end)) } else { None }
                })
            };
        links().for_each(|(from, to, copy, _)| growth[from][to] = growth[from][to].max(growth_of(copy)));
        for by in 0..all.len() {
            for (from, to) in (0..all.len()).flat_map(|from| (0..all.len()).map(move |to| (from, to))) {
                growth[from][to] = growth[from][to].max((growth[from][by] + growth[by][to]).min(1e9));
            }
        }
        let loops = || links().filter(|&(from, to, ..)| growth[to][from].is_finite());
        let fault = |(from, _, copy, _): (usize, usize, &Copy, bool), why: &str| Problem {
            message: format!("the rule {} {why}", quoted(&all[from].name)),
            ..copy.mention.clone()
        };
        if let Some(link) = loops().find(|&(.., is_end)| is_end) {
            return Err(fault(link, "never ends: its `end` leads back to it"));
        }
        let around = |&(from, to, copy, _): &(usize, usize, &Copy, bool)| {
            growth_of(copy) + if from == to { 0.0 } else { growth[to][from] }
        };
        if let Some(link) = loops().find(|link| around(link) > -1e-9) {
            return Err(fault(link, "never shrinks: by this copy it comes back no smaller than it was"));
        }
        Ok(Self { all, growth })
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.all.iter().position(|rule| rule.name == name)
    }

    /// With the seed 0. Also gives the solids that it stands for.
    pub fn figure(&self, rule: usize, depth: u32) -> Result<(FigureData, f64), String> {
        let mut maker =
            Maker { rules: self, usual_depth: depth, lists: Vec::new(), known: HashMap::new(), parts: Vec::new() };
        let whole = maker.list(rule, depth, 1)?;
        let list = &maker.lists[whole];
        let [min, max] = list.corners;
        if list.placed.is_empty() {
            return Err("at that depth it shows nothing; a rule that names itself needs an `end`".into());
        } else if list.finest < limits::FINEST * (max - min).max() {
            return Err(format!(
                "at that depth its smallest piece is past the limit of {:e} of the whole",
                limits::FINEST
            ));
        }
        let kind = Kind::Rule(Rule { seed: 0, list: [list.first, list.placed.len() as u32] });
        let data = FigureData::new(kind, Bounds { min: min.cast(), max: max.cast() });
        Ok((FigureData { parts: maker.parts.into(), ..data }, list.solids))
    }
}

type Corners = [Vector3<f64>; 2];

#[derive(Clone, Copy)]
enum Content {
    Solid(Solid),
    List(usize),
}

struct List {
    first: u32,
    placed: Vec<(Content, Placement)>,
    corners: Corners,
    solids: f64,
    /// The size of its smallest solid.
    finest: f64,
    /// Of lists within it, and itself.
    nesting: u32,
}

struct Maker<'a> {
    rules: &'a Rules,
    usual_depth: u32,
    lists: Vec<List>,
    known: HashMap<(usize, u32), usize>,
    parts: Vec<Part>,
}

fn too_deep() -> String {
    format!("at that depth it is past the limit of {} rules within each other", Rule::MOST_NESTING)
}

impl Maker<'_> {
    /// No point of it is further along a direction, which need not be a unit vector.
    fn rough_reach(&self, content: Content, direction: Vector3<f64>) -> f64 {
        match content {
            Content::Solid(solid) if solid.form() == Form::Ball => direction.norm(),
            Content::Solid(solid) => direction.abs().dot(&solid.reach().cast()),
            Content::List(list) => {
                let [low, high] = self.lists[list].corners.map(|corner| corner.component_mul(&direction));
                low.sup(&high).sum()
            }
        }
    }

    /// Likewise, but tighter.
    fn reach(&self, whole: (Content, Placement), direction: Vector3<f64>) -> f64 {
        let bound = |(content, placement): (Content, Placement), direction: Vector3<f64>, offset: f64| {
            let (offset, direction) =
                (offset + direction.dot(&placement.position), placement.linear.tr_mul(&direction));
            (offset + self.rough_reach(content, direction), content, direction, offset)
        };
        let (mut open, mut tightest) = (vec![bound(whole, direction, 0.0)], f64::MAX);
        for _ in 0..OPENINGS {
            let outermost = (0..open.len()).fold(0, |best, at| if open[at].0 > open[best].0 { at } else { best });
            let (reach, content, direction, offset) = open.swap_remove(outermost);
            tightest = tightest.min(reach);
            let Content::List(list) = content else { break };
            open.extend(self.lists[list].placed.iter().map(|&part| bound(part, direction, offset)));
        }
        tightest
    }

    fn list(&mut self, rule: usize, depth: u32, nesting: u32) -> Result<usize, String> {
        if let Some(&known) = self.known.get(&(rule, depth)) {
            return if nesting + self.lists[known].nesting - 1 > Rule::MOST_NESTING {
                Err(too_deep())
            } else {
                Ok(known)
            };
        } else if nesting > Rule::MOST_NESTING {
            return Err(too_deep());
        }
        let (Rules { all, growth }, corners) = (self.rules, [f64::MAX, f64::MIN].map(Vector3::repeat));
        let (mut parts, mut list) =
            (Vec::new(), List { first: 0, placed: Vec::new(), corners, solids: 0.0, finest: f64::MAX, nesting: 1 });
        for copy in if depth == 0 && growth[rule][rule].is_finite() { &all[rule].end } else { &all[rule].copies } {
            let content = match copy.target {
                Target::Solid(solid) => Content::Solid(solid),
                Target::Rule(other, own) => {
                    let depth = if growth[other][rule].is_finite() {
                        own.unwrap_or(depth).min(depth - 1)
                    } else {
                        own.unwrap_or(self.usual_depth)
                    };
                    Content::List(self.list(other, depth, nesting + 1)?)
                }
            };
            parts.extend(self.add_part(&mut list, copy, content)?);
        }
        list.first = self.parts.len() as u32;
        self.parts.extend(parts);
        if self.parts.len() > limits::RULE_PARTS {
            return Err(format!("over all depths its rules are past the limit of {} copies", limits::RULE_PARTS));
        }
        self.lists.push(list);
        Ok(*self.known.entry((rule, depth)).or_insert(self.lists.len() - 1))
    }

    fn add_part(&self, list: &mut List, copy: &Copy, content: Content) -> Result<Option<Part>, String> {
        let &Copy { placement, material, when, chance, .. } = copy;
        let (solid, own, solids, finest, nesting) = match content {
            Content::Solid(solid) => (solid, [0; 2], 1.0, 2.0, 0),
            Content::List(inner) => match &self.lists[inner] {
                inner if inner.placed.is_empty() => return Ok(None),
                it => (Form::Box.into(), [it.first, it.placed.len() as u32], it.solids, it.finest, it.nesting),
            },
        };
        let [low, high] = [-1.0, 1.0]
            .map(|sign| Vector3::from_fn(|axis, _| sign * self.reach((content, placement), Vector3::ith(axis, sign))));
        let margin = MARGIN * (high - low).max() + 1e-6 * low.amax().max(high.amax());
        let (low, high) = (low.add_scalar(-margin), high.add_scalar(margin));
        let to_local = placement
            .inverse()
            .filter(|_| margin < 1e-6 * limits::MAGNITUDE)
            .ok_or("a copy in it is past the limits of scale")?;
        list.placed.push((content, placement));
        list.corners = [list.corners[0].inf(&low), list.corners[1].sup(&high)];
        list.solids += solids * f64::from(chance * (when[1] - when[0]));
        list.finest =
            list.finest.min(finest * placement.linear.column_iter().map(|axis| axis.norm()).fold(0.0, f64::max));
        list.nesting = list.nesting.max(nesting + 1);
        let (bounds, position) = (Bounds { min: low.cast(), max: high.cast() }, placement.position.cast());
        Ok(Some(Part {
            bounds,
            when,
            chance,
            material,
            list: own,
            solid,
            position,
            to_local: crate::placement::rows(to_local),
        }))
    }
}
