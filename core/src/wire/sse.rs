//! Decodes server-sent events within a size limit, so that a broken server cannot fill memory.

/// The longest event. A Responses stream ends with one that repeats the whole reply.
pub const LONGEST_EVENT: usize = 16 << 20;

#[derive(Debug, PartialEq, Eq)]
pub struct EventTooLong;

/// Yields each event's `data`. Names and ids are dropped: every API repeats the name in the data.
#[derive(Debug, Default)]
pub struct Decoder {
    /// A line that an earlier chunk began.
    unfinished: Vec<u8>,
    /// The event's data lines so far, each ended by a line feed.
    data: Vec<u8>,
    after_carriage_return: bool,
}

impl Decoder {
    pub fn feed(
        &mut self,
        mut chunk: &[u8],
        mut on_event: impl FnMut(&[u8]),
    ) -> Result<(), EventTooLong> {
        while let Some((&first, rest)) = chunk.split_first() {
            if std::mem::take(&mut self.after_carriage_return) && first == b'\n' {
                chunk = rest;
                continue;
            }
            let end = if first == b'\n' { Some(0) } else { memchr::memchr2(b'\n', b'\r', chunk) };
            let line = &chunk[..end.unwrap_or(chunk.len())];
            if self.data.len() + self.unfinished.len() + line.len() > LONGEST_EVENT {
                return Err(EventTooLong);
            }
            let Some(end) = end else {
                self.unfinished.extend_from_slice(line);
                break;
            };
            if self.unfinished.is_empty()
                && self.data.is_empty()
                && let Some(value) = line.strip_prefix(b"data: ")
                && let Some(after) = chunk[end..].strip_prefix(b"\n\n")
            {
                // Nearly every event is one line that came whole, which needs no copy.
                on_event(value);
                chunk = after;
                continue;
            }
            if self.unfinished.is_empty() {
                take_line(line, &mut self.data, &mut on_event);
            } else {
                self.unfinished.extend_from_slice(line);
                take_line(&self.unfinished, &mut self.data, &mut on_event);
                self.unfinished.clear();
            }
            self.after_carriage_return = chunk[end] == b'\r';
            chunk = &chunk[end + 1..];
        }
        Ok(())
    }

    /// Yields a last event that no blank line followed, as some servers send it.
    pub fn finish(&mut self, on_event: impl FnMut(&[u8])) -> Result<(), EventTooLong> {
        self.after_carriage_return = false;
        self.feed(b"\n\n", on_event)
    }
}

fn take_line(line: &[u8], data: &mut Vec<u8>, on_event: &mut impl FnMut(&[u8])) {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    if let Some(value) = line.strip_prefix(b"data:") {
        data.extend_from_slice(value.strip_prefix(b" ").unwrap_or(value));
        data.push(b'\n');
    } else if line.is_empty() && data.pop().is_some() {
        on_event(data);
        data.clear();
    }
}

/// Whether a reply with this `content-type` is a stream of events.
pub fn is_stream(content_type: &[u8]) -> bool {
    const KIND: &[u8] = b"text/event-stream";
    content_type.get(..KIND.len()).is_some_and(|kind| kind.eq_ignore_ascii_case(KIND))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(chunks: &[&[u8]]) -> Vec<String> {
        let (mut decoder, mut events) = (Decoder::default(), Vec::new());
        let mut keep = |data: &[u8]| events.push(String::from_utf8(data.to_vec()).unwrap());
        for chunk in chunks {
            decoder.feed(chunk, &mut keep).unwrap();
        }
        decoder.finish(&mut keep).unwrap();
        events
    }

    #[test]
    fn every_pair_of_split_points_gives_the_same_events() {
        let stream = "\u{feff}data: é1\n\n: ping\r\n\r\nevent: x\r\ndata:a\r\ndata:  b\r\n\r\n\
                      data: c\r\rid: 4\n\n\ndata: [DONE]"
            .as_bytes();
        for first in 0..=stream.len() {
            for second in first..=stream.len() {
                let parts = [&stream[..first], &stream[first..second], &stream[second..]];
                assert_eq!(events(&parts), ["é1", "a\n b", "c", "[DONE]"], "{first} {second}");
            }
        }
    }

    #[test]
    fn an_endless_event_is_refused() {
        for chunk in [vec![b'x'; 1 << 20], [b"data: ", &[b'x'; 1 << 20][..], b"\n"].concat()] {
            let mut decoder = Decoder::default();
            assert!((0..17).any(|_| decoder.feed(&chunk, |_| {}).is_err()));
        }
    }
}
