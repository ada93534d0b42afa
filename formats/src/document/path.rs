//! Paths to values in a scene file.

/// The path from the document's root to a value. The default is the root itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DocPath(Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Field(&'static str),
    Key(String),
    /// A list index. One past the end appends.
    Item(usize),
}

impl DocPath {
    pub fn of(field: &'static str) -> Self {
        Self::default().field(field)
    }

    fn join(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    pub fn field(&self, name: &'static str) -> Self {
        self.join(Step::Field(name))
    }

    pub fn key(&self, name: &str) -> Self {
        self.join(Step::Key(name.into()))
    }

    pub fn item(&self, index: usize) -> Self {
        self.join(Step::Item(index))
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.0
    }

    /// The path of the value that holds this one. The root is its own parent.
    pub(crate) fn parent(&self) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].into())
    }
}
