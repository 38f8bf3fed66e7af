//! Plans one model at many tile counts, one plan at a time.

use super::document::Document;
use super::scene::Scene;
use super::summary::headline;
use crate::answer::{Headline, Sweep};
use tilescope::Options;
use tilescope_core::graph::model::{Attribute, AttributeValue};
use tilescope_core::graph::{Graph, Registry};
use tilescope_core::library::normce::Strategy;
use tilescope_core::session::{self, Compiled};
use tilescope_core::sorting::CompactSort;

pub struct Sweeper {
    options: Options,
    /// One for each series. The first is the model as it is written.
    graphs: Vec<Graph>,
    /// Series and tile counts still to plan, the next last.
    pending: Vec<(usize, u32)>,
    total: usize,
    pub sweep: Sweep,
}

impl Sweeper {
    pub fn new(
        document: &Document,
        graph: &Graph,
        registry: &Registry,
        mut options: Options,
    ) -> Self {
        options.choices.clear();
        let mut graphs = vec![graph.clone()];
        let mut series = vec![("as written".into(), Vec::new())];
        for strategy in
            Strategy::ALL.iter().filter(|_| graph.nodes.iter().any(|node| node.op_type == "NormCE"))
        {
            let mut model = document.model.clone();
            for node in model.graph.nodes.iter_mut().filter(|node| node.op_type == "NormCE") {
                node.attributes.retain(|attribute| attribute.name != "strategy");
                node.attributes.push(Attribute {
                    name: "strategy".into(),
                    value: AttributeValue::Text(strategy.name().into()),
                    span: None,
                });
            }
            if let Ok((graph, _)) =
                session::rewrite(&model, registry, &document.options, &document.inputs)
            {
                graphs.push(graph);
                series.push((strategy.name().replace('_', " "), Vec::new()));
            }
        }
        let most = options.target.chip().tiles;
        let counts = (0..11)
            .flat_map(|power| [1 << power, 3 << power])
            .filter(|&tiles| tiles < most)
            .chain([most]);
        let mut pending: Vec<_> =
            counts.flat_map(|tiles| (0..graphs.len()).map(move |series| (series, tiles))).collect();
        pending.compact_sort_by_key(|&(series, tiles)| std::cmp::Reverse((series, tiles)));
        Self {
            options,
            graphs,
            total: pending.len(),
            pending,
            sweep: Sweep { series, ..Sweep::default() },
        }
    }

    /// Its loops make the trips that the scene's did.
    fn plan(&self, scene: &Scene, series: usize, tiles: u32) -> Option<Headline> {
        let mut options = self.options.clone();
        options.target = options.target.resized(options.target.ipus(), tiles).ok()?;
        let compiled = Compiled::new(self.graphs[series].clone(), &options).ok()?;
        Some(headline(&compiled, &compiled.plan.tally_like(&scene.compiled.plan, &scene.tally)))
    }

    /// Halves the gap below the least count that is known to fit.
    fn next_guess(&mut self) -> Option<(usize, u32)> {
        let points = &self.sweep.series[0].1;
        let first = points.iter().position(|(_, headline)| headline.fits)?;
        let too_few = first.checked_sub(1).map_or(0, |before| points[before].0);
        let enough = points[first].0;
        self.sweep.least_fitting = Some(enough);
        (too_few + 1 < enough && too_few > 0).then_some((0, too_few.midpoint(enough)))
    }

    /// Makes one more plan.
    pub fn advance(&mut self, scene: &Scene) {
        let next = self.pending.pop().or_else(|| self.next_guess());
        match next.map(|(series, tiles)| (series, tiles, self.plan(scene, series, tiles))) {
            Some((series, tiles, Some(headline))) => {
                let points = &mut self.sweep.series[series].1;
                points.insert(points.partition_point(|point| point.0 < tiles), (tiles, headline));
            }
            _ => self.sweep.is_done = self.pending.is_empty(),
        }
        self.sweep.share = 1.0 - self.pending.len() as f32 / self.total as f32;
    }
}
