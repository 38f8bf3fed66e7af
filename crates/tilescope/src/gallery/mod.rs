//! Well-known architectures without their weights, each written out from a few published sizes.

mod resnet;
mod sizes;
mod sketch;
mod transformer;

pub use sizes::Sizes;

use crate::project::Project;
use crate::{Result, Settings, ensure};
use tilescope_core::diagnostic::joined;

pub struct Architecture {
    pub name: &'static str,
    pub about: &'static str,
    /// As it was published.
    pub sizes: Sizes,
    /// How many mk2 IPUs it fits on in float16, at those sizes.
    pub ipus: u32,
    write: fn(Sizes) -> sketch::Sketch,
}

const fn sizes([layers, width, heads, length]: [usize; 4]) -> Sizes {
    Sizes { layers, width, heads, batch: 1, length }
}

pub const ARCHITECTURES: &[Architecture] = &[
    Architecture {
        name: "ResNet-50",
        about: "It names what is in a picture, by 53 convolutions.",
        sizes: sizes([0, 64, 0, 224]),
        ipus: 1,
        write: resnet::resnet50,
    },
    Architecture {
        name: "ViT-base",
        about: "A transformer that reads a picture as patches of 16 × 16 pixels.",
        sizes: sizes([12, 768, 12, 224]),
        ipus: 1,
        write: transformer::vit,
    },
    Architecture {
        name: "BERT-base",
        about: "It reads a text all at once, with 110 million weights.",
        sizes: sizes([12, 768, 12, 128]),
        ipus: 1,
        write: transformer::bert,
    },
    Architecture {
        name: "BERT-large",
        about: "A larger BERT, whose 335 million weights nearly fill an IPU.",
        sizes: sizes([24, 1024, 16, 128]),
        ipus: 1,
        write: transformer::bert,
    },
    Architecture {
        name: "GPT-2 XL",
        about: "One token of a language model with 1.6 billion weights.",
        sizes: sizes([48, 1600, 25, 264]),
        ipus: 8,
        write: transformer::gpt2,
    },
    Architecture {
        name: "Llama 2 7B",
        about: "One token of a language model with 7 billion weights.",
        sizes: sizes([32, 4096, 32, 1024]),
        ipus: 32,
        write: transformer::llama,
    },
    Architecture {
        name: "Llama 2 13B",
        about: "One token of a language model with 13 billion weights, and a full cache.",
        sizes: sizes([40, 5120, 40, 4096]),
        ipus: 64,
        write: transformer::llama,
    },
];

impl Architecture {
    /// Letter case and punctuation do not count.
    pub fn named(name: &str) -> Option<&'static Self> {
        let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        ARCHITECTURES.iter().find(|own| letters(own.name) == letters(name))
    }

    /// Its text, with the weights as inputs, and the settings that mark those and make them float16.
    pub fn project(&self, mut sizes: Sizes) -> Result<Project> {
        let mut published = self.sizes;
        for ((name, most, size), (.., usual)) in
            sizes.entries().into_iter().zip(published.entries())
        {
            ensure!(
                *usual == 0 || (1..=most).contains(size),
                "`{name}` is {size}, but must be from 1 to {most}"
            );
        }
        let Sizes { width, heads, .. } = sizes;
        ensure!(
            self.sizes.heads == 0 || width.is_multiple_of(2 * heads),
            "the width, {width}, must be an even multiple of the {heads} heads"
        );
        let mut settings = Settings { half: true, ipus: self.ipus, ..Settings::default() };
        settings.dims.insert("batch".into(), sizes.batch);
        let text = self.heading(sizes) + &(self.write)(sizes).text(self.name);
        let is_used = |pattern: &&str| text.contains(&format!("{}\"", &pattern[1..]));
        settings.weights = sketch::RESIDENT.into_iter().filter(is_used).map(String::from).collect();
        Ok(Project { text, settings, ..Project::default() })
    }

    /// The batch is a symbolic dimension, so the text does not depend on it.
    fn heading(&self, mut sizes: Sizes) -> String {
        let entries =
            sizes.entries().into_iter().filter(|(name, _, size)| **size > 0 && *name != "batch");
        let listed = joined(entries.map(|(name, _, size)| format!("{name} {size}")), ", ");
        format!("# {}: {listed}\n", self.name)
    }

    /// The architecture and the sizes from which a text was written, unless it has been changed since.
    pub fn of_text(text: &str) -> Option<(&'static Self, Sizes)> {
        let (name, listed) = text.lines().next()?.strip_prefix("# ")?.split_once(": ")?;
        let architecture = Self::named(name)?;
        let mut sizes = architecture.sizes;
        for (name, _, size) in sizes.entries() {
            if let Some(given) = listed.split(", ").find_map(|own| own.strip_prefix(name)) {
                *size = given.trim().parse().ok()?;
            }
        }
        (architecture.project(sizes).ok()?.text == text).then_some((architecture, sizes))
    }
}
