//! Latitude and longitude as metres in a plane, and back.
//!
//! No one map is true to scale everywhere. So the globe is rolled along the track, as a ball with
//! wet ink would be over paper: every couple of kilometres a new chart is laid at a fix, and joined
//! to an earlier one without a turn. Lengths and bends along the track keep their size, a great
//! circle becomes a straight line, and neither the poles nor the date line are special.

use serde::{Deserialize, Serialize};

/// The WGS 84 ellipsoid.
const EQUATORIAL_RADIUS: f64 = 6_378_137.0;
const ECCENTRICITY_SQUARED: f64 = 6.694_379_990_141_317e-3;

/// How far a chart reaches, in metres. Its scale is true to 1e-5 within that.
const REACH: f64 = 2000.0;
/// How many charts back a fix may belong: the latest ones may have been laid at wild fixes.
const RECENT: usize = 8;

type Vector = [f64; 3];

fn dot(left: Vector, right: Vector) -> f64 {
    left[0] * right[0] + left[1] * right[1] + left[2] * right[2]
}

fn mix(terms: [(f64, Vector); 2]) -> Vector {
    std::array::from_fn(|axis| terms[0].0 * terms[0].1[axis] + terms[1].0 * terms[1].1[axis])
}

fn length([first, second]: [f64; 2]) -> f64 {
    (first * first + second * second).sqrt()
}

/// The directions at a place.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Frame {
    up: Vector,
    north: Vector,
    east: Vector,
}

impl Frame {
    fn at([latitude, longitude]: [f64; 2]) -> Self {
        Self::from_sines(
            latitude.to_radians().sin_cos(),
            longitude.to_radians().sin_cos(),
        )
    }

    fn from_sines((rise, radius): (f64, f64), (sine, cosine): (f64, f64)) -> Self {
        Self {
            up: [radius * cosine, radius * sine, rise],
            north: [-rise * cosine, -rise * sine, radius],
            east: [-sine, cosine, 0.0],
        }
    }
}

/// An azimuthal equidistant map about one fix, placed in the plane.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Chart {
    frame: Frame,
    /// Metres per radian, north and east.
    radii: [f64; 2],
    /// Where the fix lies in the plane.
    origin: [f64; 2],
    /// Which way north is there.
    north: [f64; 2],
}

impl Chart {
    fn new(frame: Frame, origin: [f64; 2], north: [f64; 2]) -> Self {
        let squeeze = 1.0 - ECCENTRICITY_SQUARED * frame.up[2].powi(2);
        let across = EQUATORIAL_RADIUS / squeeze.sqrt();
        let radii = [across * (1.0 - ECCENTRICITY_SQUARED) / squeeze, across];
        Self {
            frame,
            radii,
            origin,
            north,
        }
    }

    /// Metres north and east to the place under `up`.
    fn offset(&self, up: Vector) -> [f64; 2] {
        let sines = [dot(up, self.frame.north), dot(up, self.frame.east)];
        let (sine, cosine) = (length(sines), dot(up, self.frame.up));
        let stretch = match sine < 1e-3 && cosine > 0.0 {
            true => 1.0 + sine * sine * (1.0 / 6.0 + 0.075 * sine * sine),
            false if sine == 0.0 => return [std::f64::consts::PI * self.radii[0], 0.0],
            false => sine.atan2(cosine) / sine,
        };
        [
            sines[0] * stretch * self.radii[0],
            sines[1] * stretch * self.radii[1],
        ]
    }

    fn to_plane(self, [north, east]: [f64; 2]) -> [f64; 2] {
        let [cosine, sine] = self.north;
        [
            self.origin[0] + cosine * north - sine * east,
            self.origin[1] + sine * north + cosine * east,
        ]
    }

    fn distance(&self, point: [f64; 2]) -> f64 {
        length([point[0] - self.origin[0], point[1] - self.origin[1]])
    }

    /// The vertical at a point of the plane.
    fn up_at(&self, point: [f64; 2]) -> Vector {
        let [north, east] = to_compass(
            self.north,
            [point[0] - self.origin[0], point[1] - self.origin[1]],
        );
        let angles = [north / self.radii[0], east / self.radii[1]];
        let angle = length(angles);
        let (sine, cosine) = angle.sin_cos();
        let along = mix([(angles[0], self.frame.north), (angles[1], self.frame.east)]);
        mix([
            (cosine, self.frame.up),
            (if angle > 0.0 { sine / angle } else { 1.0 }, along),
        ])
    }

    /// Which way in the plane north is at another place, reached without turning.
    fn north_at(&self, there: &Frame) -> [f64; 2] {
        let nearness = (1.0 + dot(there.up, self.frame.up)).max(f64::EPSILON);
        let between = mix([(1.0, there.up), (1.0, self.frame.up)]);
        let carried = mix([
            (1.0, there.north),
            (-dot(there.north, self.frame.up) / nearness, between),
        ]);
        let [north, east] = [
            dot(carried, self.frame.north),
            dot(carried, self.frame.east),
        ];
        let ([cosine, sine], size) = (self.north, length([north, east]).max(f64::MIN_POSITIVE));
        [
            (cosine * north - sine * east) / size,
            (sine * north + cosine * east) / size,
        ]
    }
}

/// A vector of the plane as its parts north and east, given which way `north` is.
pub fn to_compass([cosine, sine]: [f64; 2], [first, second]: [f64; 2]) -> [f64; 2] {
    [
        cosine * first + sine * second,
        cosine * second - sine * first,
    ]
}

/// A place on the globe.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Place {
    /// Latitude and longitude.
    pub degrees: [f64; 2],
    /// Which way in the plane north is there.
    pub north: [f64; 2],
}

/// The charts along one track. Its first fix is the plane's origin, where the axes run north and east.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Atlas {
    charts: Vec<Chart>,
    /// The chart of the last fix.
    current: usize,
    /// The last two whole fixes, the earlier first, each with its time.
    fixes: [(f64, [f64; 2]); 2],
    /// Fixes with half their coordinates since the last whole one.
    halves: usize,
    /// Rows so far.
    rows: usize,
    /// Whether any of them counts longitude from 0 to 360.
    is_eastward: bool,
}

/// Where in its atlas a row is.
#[derive(Debug, Clone, Copy, Default)]
pub struct Pin {
    chart: u32,
    is_eastward: bool,
}

impl Atlas {
    /// An atlas whose plane has its origin at `degrees`.
    pub fn around(degrees: [f64; 2]) -> Self {
        let mut atlas = Self::default();
        atlas.flatten(None, degrees);
        atlas
    }

    /// Where the last row is, for [`Self::locate`].
    pub fn pin(&self) -> Pin {
        Pin {
            chart: self.current as u32,
            is_eastward: self.is_eastward,
        }
    }

    /// The last whole fix, or 0° 0° if there has been none.
    pub fn last_fix(&self) -> [f64; 2] {
        self.fixes[1].1
    }

    /// Whether it can be used, as one that was read from a file may not.
    pub fn is_valid(&self) -> bool {
        self.current < self.charts.len().max(1)
    }

    /// Drops the charts that neither later rows nor the last one need. Earlier pins become void.
    pub fn trim(&mut self) {
        let old = self
            .current
            .min(self.charts.len().saturating_sub(RECENT))
            .saturating_sub(RECENT);
        self.charts.drain(..old);
        self.current -= old;
    }

    /// The next fix as a point of the plane. It depends on earlier fixes only.
    pub fn flatten(&mut self, time: Option<f64>, degrees: [f64; 2]) -> [f64; 2] {
        let time = time.unwrap_or(self.rows as f64);
        self.rows += 1;
        self.is_eastward |= degrees[1] > 180.0;
        match degrees.map(f64::is_nan) {
            [false, false] => {}
            [true, true] => return degrees,
            [latitude_is_missing, _] => {
                return self.flatten_half(time, degrees, usize::from(latitude_is_missing));
            }
        }
        let frame = Frame::at(degrees);
        if self.charts.is_empty() {
            self.charts.push(Chart::new(frame, [0.0; 2], [1.0, 0.0]));
            self.fixes[1] = (time, degrees);
        }
        (self.fixes, self.halves) = ([self.fixes[1], (time, degrees)], 0);
        let mut offset = self.charts[self.current].offset(frame.up);
        if length(offset) > REACH {
            let recent = self.charts.len().saturating_sub(RECENT)..self.charts.len();
            for chart in recent.rev() {
                let other = self.charts[chart].offset(frame.up);
                if 2.0 * length(other) < length(offset) {
                    (self.current, offset) = (chart, other);
                }
            }
        }
        let chart = self.charts[self.current];
        let point = chart.to_plane(offset);
        if length(offset) > REACH {
            self.current = self.charts.len();
            self.charts
                .push(Chart::new(frame, point, chart.north_at(&frame)));
        }
        point
    }

    /// A fix with only its `known` coordinate measures the nearer axis of the plane. Far from the
    /// origin the axes are turned, and the other coordinate is extrapolated to allow for that.
    fn flatten_half(&mut self, time: f64, mut degrees: [f64; 2], known: usize) -> [f64; 2] {
        let mut point = [f64::NAN; 2];
        let Some(chart) = self.charts.get(self.current) else {
            return point;
        };
        let [(earlier_time, earlier), (last_time, last)] = self.fixes;
        let ahead = if last_time > earlier_time {
            (time - last_time) / (last_time - earlier_time)
        } else {
            0.0
        };
        let change = (last[1 - known] - earlier[1 - known] + 540.0).rem_euclid(360.0) - 180.0;
        degrees[1 - known] = last[1 - known] + ahead * change;
        let frame = Frame::at(degrees);
        let [cosine, sine] = chart.north_at(&frame).map(f64::abs);
        self.halves += 1;
        // The guess worsens with every row, and must stay a small part of the measurement.
        if cosine.min(sine) * self.halves as f64 <= 0.5 {
            let axis = if cosine >= sine { known } else { 1 - known };
            point[axis] = chart.to_plane(chart.offset(frame.up))[axis];
        }
        point
    }

    /// The place at a point of the plane that is near the row of `pin`. Later charts are used
    /// only in `hindsight`. `None` if there has been no fix.
    pub fn locate(&self, point: [f64; 2], pin: Pin, hindsight: bool) -> Option<Place> {
        let chart = pin.chart as usize;
        let mut best = self.charts.get(chart)?;
        if best.distance(point) > 2.0 * REACH {
            let end = (chart + if hindsight { RECENT } else { 1 }).min(self.charts.len());
            for other in &self.charts[chart.saturating_sub(RECENT)..end] {
                best = if 2.0 * other.distance(point) < best.distance(point) {
                    other
                } else {
                    best
                };
            }
        }
        let up = best.up_at(point);
        let radius = length([up[0], up[1]]);
        let meridian = if radius > 0.0 {
            (up[1] / radius, up[0] / radius)
        } else {
            (0.0, 1.0)
        };
        let longitude = up[1].atan2(up[0]).to_degrees();
        Some(Place {
            degrees: [
                up[2].atan2(radius).to_degrees(),
                longitude
                    + if pin.is_eastward && longitude < 0.0 {
                        360.0
                    } else {
                        0.0
                    },
            ],
            north: best.north_at(&Frame::from_sines((up[2], radius), meridian)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flatten(fixes: &[[f64; 2]]) -> (Atlas, Vec<([f64; 2], Pin)>) {
        let mut atlas = Atlas::default();
        let place = |&fix| (atlas.flatten(None, fix), atlas.pin());
        let points = fixes.iter().map(place).collect();
        (atlas, points)
    }

    #[test]
    fn a_meridian_over_the_pole_is_a_straight_line_of_its_published_length() {
        let fix = |step: i32| {
            [
                90.0 - f64::from((step - 9000).abs()) / 100.0,
                if step > 9000 { -150.0 } else { 30.0 },
            ]
        };
        let (atlas, points) = flatten(&Vec::from_iter((0..=18_000).map(fix)));
        let (end, chart) = points[18_000];
        assert!((end[0] / (2.0 * 10_001_965.729) - 1.0).abs() < 1e-6 && end[1].abs() < 1e-3);
        let place = atlas.locate(end, chart, false).unwrap();
        assert!(
            (to_compass(place.north, [1.0, 0.0])[0] + 1.0).abs() < 1e-9,
            "it ends going south"
        );
    }

    #[test]
    fn every_fix_comes_back_from_the_plane_across_the_date_line() {
        let fix = |step: i32| {
            [
                60.0 + f64::from(step) / 400.0,
                (350.0 + f64::from(step) / 100.0) % 360.0 - 180.0,
            ]
        };
        let fixes = Vec::from_iter((0..3000).map(fix));
        let (atlas, points) = flatten(&fixes);
        for (fix, (point, chart)) in fixes.iter().zip(points) {
            let back = atlas.locate(point, chart, false).unwrap().degrees;
            assert!(
                (back[0] - fix[0]).abs() < 1e-11
                    && (back[1] - fix[1] + 1e-11).rem_euclid(360.0) < 1e-10
            );
        }
    }

    #[test]
    fn wild_fixes_leave_the_others_where_they_were() {
        let mut fixes =
            Vec::from_iter((0..200).map(|step| [48.0 + f64::from(step) / 2000.0, 11.0]));
        let (_, clean) = flatten(&fixes);
        (fixes[70], fixes[71], fixes[72]) = ([0.0, 0.0], [0.0, 0.0], [-48.0, -169.0]);
        let (_, spoilt) = flatten(&fixes);
        let (was, is) = (clean[199].0, spoilt[199].0);
        assert!(length([was[0] - is[0], was[1] - is[1]]) < 0.01);
    }

    #[test]
    fn half_a_fix_measures_one_axis() {
        let (_, points) = flatten(&[
            [10.0, 20.0],
            [10.001, 20.001],
            [10.002, f64::NAN],
            [10.002, 20.002],
        ]);
        assert!((points[2].0[0] - points[3].0[0]).abs() < 1e-6 && points[2].0[1].is_nan());
    }
}
