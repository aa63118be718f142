//! Takes latitude and longitude to metres for the kernels, and their results back to degrees.

use markovkit_core::kalman::Estimates;
use markovkit_core::kalman::globe::{Atlas, Pin, to_compass};
use markovkit_core::{job, parallel};
use markovkit_io::names::{LATITUDE, LONGITUDE, bare};

use super::given::Given;
use crate::series::Series;
use crate::{Error, Result};

/// Rows that one task converts.
const RUN_ROWS: usize = 1 << 13;

/// Which of `columns` are latitude and longitude, as their names say.
pub(crate) fn named_globe(columns: &[String]) -> Option<[usize; 2]> {
    let find = |names: &[&str]| {
        columns
            .iter()
            .position(|column| names.contains(&bare(column).as_str()))
    };
    Some([find(LATITUDE)?, find(LONGITUDE)?])
}

/// Likewise, unless `geographic` says otherwise.
pub(super) fn find_globe(
    columns: &[String],
    geographic: Option<bool>,
) -> Result<Option<[usize; 2]>> {
    match (geographic, named_globe(columns)) {
        (Some(false), _) | (None, None) => Ok(None),
        (_, Some(named)) => Ok(Some(named)),
        (Some(true), None) if columns.len() >= 2 => Ok(Some([0, 1])),
        (Some(true), None) => Err(Error::usage(
            "--geographic needs two columns: latitude, then longitude",
        )),
    }
}

/// Refuses a row whose fix is not on the globe.
pub(super) fn check_fix(cells: &[f64], [lat, lon]: [usize; 2]) -> Result<()> {
    let limits = [
        (cells[lat], "latitude", 90.0),
        (cells[lon], "longitude", 360.0),
    ];
    match limits
        .into_iter()
        .find(|(value, _, most)| value.abs() > *most)
    {
        Some((value, name, _)) => Err(Error::data(format!(
            "{value} is no {name} in degrees; correct it, or fit with --geographic off"
        ))),
        None => Ok(()),
    }
}

/// Likewise for all the rows of a series.
pub(super) fn check_degrees(series: &Series<'_>, globe: Option<[usize; 2]>) -> Result<()> {
    let Some(globe) = globe else { return Ok(()) };
    let mut rows = series.rows().iter().enumerate();
    rows.try_for_each(|(row, cells)| {
        check_fix(cells, globe).map_err(|error| error.about(series.place(row)))
    })
}

/// Receivers write exactly 0° 0° when they have no fix, and a long run of it would pass for two
/// jumps. It counts as a place only for a track that is within this many degrees of there.
const NULL_REACH: f64 = 1.0;

fn degrees_from_null([lat, lon]: [f64; 2]) -> f64 {
    lat.abs() + lon.abs().min(360.0 - lon)
}

/// Turns the `globe` columns of a track's next row into metres. If it looks for `outliers` and the
/// last fix shows this one to be null, it empties the row instead and says so.
pub(super) fn flatten_row(
    atlas: &mut Atlas,
    (time, cells): (Option<f64>, &mut [f64]),
    [lat, lon]: [usize; 2],
    outliers: bool,
) -> bool {
    let is_null = outliers
        && degrees_from_null([cells[lat], cells[lon]]) == 0.0
        && degrees_from_null(atlas.last_fix()) > NULL_REACH;
    if is_null {
        cells.fill(f64::NAN);
    }
    [cells[lat], cells[lon]] = atlas.flatten(time, [cells[lat], cells[lon]]);
    is_null
}

/// How the rows of a [`Given`] lie on the globe.
pub(super) struct Map {
    pub columns: [usize; 2],
    /// One for each sequence.
    pub atlases: Vec<Atlas>,
    /// Each row's sequence, and its place in that one's atlas.
    pub pins: Vec<(u32, Pin)>,
}

impl Given<'_> {
    /// Empties the null fixes that a track starts with, which only its first real fix gives away.
    pub fn void_null_starts(&mut self, globe: Option<[usize; 2]>) {
        let Some(globe) = globe else { return };
        for &[start, end] in self.bounds.array_windows() {
            let reach = |row: usize| {
                degrees_from_null(globe.map(|column| self.values[row * self.width + column]))
            };
            let first = (start..end).find(|&row| reach(row) > 0.0);
            if let Some(first) = first.filter(|&first| reach(first) > NULL_REACH) {
                (self.voided).extend((start..first).filter(|&row| reach(row) == 0.0));
            }
        }
        for &row in &self.voided {
            self.values.to_mut()[row * self.width..][..self.width].fill(f64::NAN);
        }
    }

    /// Applies [`flatten_row`] to every row, going on with `atlases` for as many sequences as it has.
    pub fn flatten(
        &mut self,
        globe: Option<[usize; 2]>,
        mut atlases: Vec<Atlas>,
        outliers: bool,
    ) -> Result<()> {
        let Some(globe) = globe else { return Ok(()) };
        atlases.resize_with(self.bounds.len() - 1, Atlas::default);
        let mut pins = Vec::with_capacity(self.values.len() / self.width);
        let mut rows = self.values.to_mut().chunks_exact_mut(self.width);
        for ((sequence, atlas), &[start, end]) in
            (0..).zip(&mut atlases).zip(self.bounds.array_windows())
        {
            for (row, cells) in (start..end).zip(&mut rows) {
                if row % RUN_ROWS == 0 {
                    job::checkpoint()?;
                }
                let time = self.ticks.as_ref().map(|ticks| ticks[row]);
                if flatten_row(atlas, (time, cells), globe, outliers) {
                    self.voided.push(row);
                }
                pins.push((sequence, atlas.pin()));
            }
        }
        self.map = Some(Map {
            columns: globe,
            atlases,
            pins,
        });
        Ok(())
    }
}

/// Where latitude and longitude are in a row of estimates.
#[derive(Clone, Copy)]
pub(super) struct Compass {
    lat: usize,
    lon: usize,
    /// States for each column.
    size: usize,
}

impl Compass {
    pub fn new(columns: [usize; 2], size: usize) -> Self {
        Self {
            lat: columns[0] * size,
            lon: columns[1] * size,
            size,
        }
    }

    /// Turns the position in a row's `means` into degrees, and all else to north and east.
    /// Deviations stay in metres. They and the covariance may be empty.
    pub fn restore(
        self,
        (atlas, pin): (&Atlas, Pin),
        hindsight: bool,
        [means, sds, covariance]: [&mut [f64]; 3],
    ) {
        let Self { lat, lon, size } = self;
        let Some(place) = atlas.locate([means[lat], means[lon]], pin, hindsight) else {
            (means[lat], means[lon]) = (f64::NAN, f64::NAN);
            return;
        };
        [means[lat], means[lon]] = place.degrees;
        for order in 1..size {
            [means[lat + order], means[lon + order]] =
                to_compass(place.north, [means[lat + order], means[lon + order]]);
        }
        for (first, second) in (lat..lat + size).zip(lon..sds.len()) {
            if sds[first] != sds[second] {
                let variances = turn(place.north, sds[first].powi(2), sds[second].powi(2));
                (sds[first], sds[second]) = (variances[0].sqrt(), variances[1].sqrt());
            }
        }
        for cell in 0..covariance.len().min(size * size) {
            let at = |first: usize, second: usize| {
                (first + cell / size) * means.len() + second + cell % size
            };
            let turned = turn(
                place.north,
                covariance[at(lat, lat)],
                covariance[at(lon, lon)],
            );
            [
                covariance[at(lat, lat)],
                covariance[at(lon, lon)],
                covariance[at(lat, lon)],
            ] = turned;
            covariance[at(lon, lat)] = turned[2];
        }
    }
}

/// The variances north and east and their covariance, from those along the axes of the plane.
/// The two are equal unless one axis was measured alone.
fn turn([cosine, sine]: [f64; 2], first: f64, second: f64) -> [f64; 3] {
    let excess = Some(second - first)
        .filter(|excess| excess.is_finite())
        .unwrap_or(0.0);
    [
        first + sine * sine * excess,
        second - sine * sine * excess,
        cosine * sine * excess,
    ]
}

/// `cells` in pieces of `length`, and then empty pieces.
fn pieces(cells: &mut [f64], length: usize) -> impl Iterator<Item = &mut [f64]> {
    cells
        .chunks_mut(length)
        .chain(std::iter::repeat_with(Default::default))
}

impl Map {
    /// Applies [`Compass::restore`] to every row of `estimates`, which have `size` states for each column.
    pub fn restore(&self, estimates: &mut Estimates, size: usize, hindsight: bool) -> Result<()> {
        estimates.unshare();
        let cells = [
            &mut *estimates.means,
            &mut estimates.sds,
            &mut estimates.covariances,
        ];
        self.restore_rows(cells, size, hindsight)
    }

    /// Likewise, for means alone.
    pub fn restore_means(&self, means: &mut [f64], size: usize, hindsight: bool) -> Result<()> {
        self.restore_rows([means, &mut [], &mut []], size, hindsight)
    }

    fn restore_rows(
        &self,
        [means, sds, covariances]: [&mut [f64]; 3],
        size: usize,
        hindsight: bool,
    ) -> Result<()> {
        let (width, compass) = (
            (means.len() / self.pins.len().max(1)).max(1),
            Compass::new(self.columns, size),
        );
        let spreads =
            pieces(sds, RUN_ROWS * width).zip(pieces(covariances, RUN_ROWS * width * width));
        let runs = self
            .pins
            .chunks(RUN_ROWS)
            .zip(pieces(means, RUN_ROWS * width))
            .zip(spreads);
        parallel::map(runs, |((pins, means), (sds, covariances))| {
            let spreads = pieces(sds, width).zip(pieces(covariances, width * width));
            for ((&(sequence, pin), means), (sds, covariance)) in
                pins.iter().zip(pieces(means, width)).zip(spreads)
            {
                compass.restore(
                    (&self.atlases[sequence as usize], pin),
                    hindsight,
                    [means, sds, covariance],
                );
            }
            Ok(())
        })
        .map(drop)
    }
}
