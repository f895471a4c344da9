//! Replies are written as text without a JSON tree, since that is most of what the server does.

/// `write!` to a `String`, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)+) => {
        _ = std::fmt::Write::write_fmt(&mut *$out, format_args!($($format)+))
    };
}

/// Appends text and numbers, at a third of the cost of `put!`.
macro_rules! append {
    ($out:expr, $($piece:expr),+ $(,)?) => {{
        $($crate::http::reply::text::Piece::append_to($piece, $out);)+
    }};
}

pub trait Piece {
    fn append_to(self, out: &mut String);
}

impl Piece for &str {
    fn append_to(self, out: &mut String) {
        out.push_str(self);
    }
}

impl Piece for u64 {
    fn append_to(self, out: &mut String) {
        out.push_str(itoa::Buffer::new().format(self));
    }
}
