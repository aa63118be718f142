//! The vector arithmetic that filters are written in.
//!
//! Matrices here are stored column by column, each column padded to the stride.

/// Operations on the vectors and matrices of one size of state.
pub(crate) trait Arithmetic: Copy {
    fn states(self) -> usize;
    fn stride(self) -> usize;

    /// Calls `visit` with each state's index in turn.
    #[inline(always)]
    fn for_states(self, mut visit: impl FnMut(usize)) {
        for state in 0..self.states() {
            visit(state);
        }
    }

    /// Sets `sum` to the first columns times their `shares`. Rows above `from` may be left as they are.
    fn combine(self, sum: &mut [f64], columns: &[f64], shares: &[f64], from: usize);

    /// Takes `vector` times its share from each of the first columns. `vector` is zero above `from`.
    fn subtract(self, columns: &mut [f64], shares: &[f64], vector: &[f64], from: usize);

    fn dot(self, left: &[f64], right: &[f64]) -> f64;

    /// The product of `vector` with each column of a lower triangle.
    fn lower_dots(self, products: &mut [f64], columns: &[f64], vector: &[f64]);

    /// Builds `gain` from zero by applying each column's blend, the last column first.
    fn exchange(self, columns: &mut [f64], gain: &mut [f64], blends: &[Blend], is_lower: bool);

    /// Scales `column` by `inverse`, and sets its entry at `pivot` to exactly 1.
    fn normalise(self, column: &mut [f64], inverse: f64, pivot: usize);

    #[inline(always)]
    fn set_identity(self, matrix: &mut [f64]) {
        matrix.fill(0.0);
        (0..self.states()).for_each(|state| matrix[state * self.stride() + state] = 1.0);
    }

    /// Adds `share` times `vector` to `sum`.
    #[inline(always)]
    fn add(self, sum: &mut [f64], share: f64, vector: &[f64]) {
        self.subtract(sum, &[-share], vector, 0);
    }

    #[inline(always)]
    fn column(self, matrix: &[f64], index: usize) -> &[f64] {
        &matrix[index * self.stride()..][..self.stride()]
    }

    #[inline(always)]
    fn column_mut(self, matrix: &mut [f64], index: usize) -> &mut [f64] {
        &mut matrix[index * self.stride()..][..self.stride()]
    }

    /// Copies the diagonal of `matrix` into `entries`.
    #[inline(always)]
    fn diagonal(self, entries: &mut [f64], matrix: &[f64]) {
        for (state, entry) in entries[..self.states()].iter_mut().enumerate() {
            *entry = matrix[state * self.stride() + state];
        }
    }

    /// Writes the transpose of `matrix`.
    fn transpose(self, transposed: &mut [f64], matrix: &[f64]) {
        for row in 0..self.states() {
            self.gather(
                &mut self.column_mut(transposed, row)[..self.states()],
                matrix,
                row,
            );
        }
    }

    /// Copies the start of one row of `matrix` into `entries`.
    #[inline(always)]
    fn gather(self, entries: &mut [f64], matrix: &[f64], row: usize) {
        for (column, entry) in entries.iter_mut().enumerate() {
            *entry = matrix[column * self.stride() + row];
        }
    }
}

/// What a measurement does to one column: it loses `load` times the gain so far, and joins the gain.
#[derive(Clone, Copy, Default)]
pub(crate) struct Blend {
    /// How strongly the measurement sees the column.
    pub load: f64,
    /// The share of the gain that stays.
    pub keep: f64,
    /// The share of the column that joins the gain.
    pub take: f64,
}
