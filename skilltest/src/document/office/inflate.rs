//! Deflate (RFC 1951), with a bound on the output.
//!
//! Users build us without optimisation, and then miniz_oxide takes seconds to reach the bound in a
//! bomb, because it copies a repeat a few bytes at a time. We copy it in a few large pieces.

use std::sync::LazyLock;

use self::InflateError::{Corrupt, TooLong};

#[derive(Debug, PartialEq)]
pub(super) enum InflateError {
    TooLong,
    Corrupt,
}

pub(super) fn inflate(packed: &[u8], max_bytes: usize) -> Result<Vec<u8>, InflateError> {
    static FIXED: LazyLock<[HuffmanCode; 2]> = LazyLock::new(|| {
        let lengths = [&[8; 144][..], &[9; 112], &[7; 24], &[8; 8]].concat();
        [HuffmanCode::new(&lengths), HuffmanCode::new(&[5; 30])]
    });
    let (mut bits, mut bytes) = (BitReader { packed, at: 0 }, Vec::new());
    loop {
        let is_last = bits.take(1)? == 1;
        match bits.take(2)? {
            0 => bytes.extend_from_slice(bits.stored_block()?),
            1 => bits.packed_block(&FIXED, &mut bytes, max_bytes)?,
            2 => {
                let codes = bits.codes()?;
                bits.packed_block(&codes, &mut bytes, max_bytes)?
            }
            _ => return Err(Corrupt),
        }
        if bytes.len() > max_bytes {
            return Err(TooLong);
        } else if is_last {
            return Ok(bytes);
        }
    }
}

/// A canonical code: how many symbols have each length, and the symbols from short to long.
struct HuffmanCode {
    counts: [usize; 16],
    symbols: Vec<usize>,
}

impl HuffmanCode {
    fn new(lengths: &[usize]) -> Self {
        let mut by_length: [Vec<usize>; 16] = Default::default();
        for (symbol, length) in lengths.iter().enumerate() {
            by_length[*length].push(symbol);
        }
        Self { counts: by_length.each_ref().map(Vec::len), symbols: by_length[1..].concat() }
    }
}

struct BitReader<'a> {
    packed: &'a [u8],
    /// How many bits have been read.
    at: usize,
}

impl<'a> BitReader<'a> {
    /// At least the next 16 bits, with zeros past the end.
    fn peek(&self) -> Result<usize, InflateError> {
        let window = match self.packed[self.at / 8..] {
            [a, b, c, ..] => a as usize | (b as usize) << 8 | (c as usize) << 16,
            [a, b] => a as usize | (b as usize) << 8,
            [a] => a as usize,
            [] => return Err(Corrupt),
        };
        Ok(window >> (self.at % 8))
    }

    fn take(&mut self, count: usize) -> Result<usize, InflateError> {
        let value = self.peek()? & ((1 << count) - 1);
        self.at += count;
        if self.at > self.packed.len() * 8 { Err(Corrupt) } else { Ok(value) }
    }

    fn symbol(&mut self, code: &HuffmanCode) -> Result<usize, InflateError> {
        // `rank` is the place of the bits so far among the codes that are at least as long.
        let (window, mut length, mut rank, mut shorter) = (self.peek()?, 0, 0, 0);
        while length < 15 {
            rank = rank << 1 | window >> length & 1;
            length += 1;
            let count = code.counts[length];
            if rank < count {
                self.take(length)?;
                return Ok(code.symbols[shorter + rank]);
            }
            rank -= count;
            shorter += count;
        }
        Err(Corrupt)
    }

    fn stored_block(&mut self) -> Result<&'a [u8], InflateError> {
        self.at = self.at.next_multiple_of(8);
        let (length, complement) = (self.take(16)?, self.take(16)?);
        let block = self.packed[self.at / 8..].get(..length);
        self.at += length * 8;
        block.filter(|_| length ^ complement == 0xFFFF).ok_or(Corrupt)
    }

    /// Reads a block's own codes: one for literals and lengths, and one for distances.
    fn codes(&mut self) -> Result<[HuffmanCode; 2], InflateError> {
        const ORDER: [usize; 19] =
            [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];
        let (literals, distances) = (self.take(5)? + 257, self.take(5)? + 1);
        let mut header = [0; 19];
        for symbol in &ORDER[..self.take(4)? + 4] {
            header[*symbol] = self.take(3)?;
        }
        let (header, mut lengths) = (HuffmanCode::new(&header), Vec::new());
        while lengths.len() < literals + distances {
            let (length, times) = match self.symbol(&header)? {
                16 => (*lengths.last().ok_or(Corrupt)?, self.take(2)? + 3),
                17 => (0, self.take(3)? + 3),
                18 => (0, self.take(7)? + 11),
                length => (length, 1),
            };
            lengths.resize(lengths.len() + times, length);
        }
        if lengths.len() > literals + distances {
            return Err(Corrupt);
        }
        Ok([HuffmanCode::new(&lengths[..literals]), HuffmanCode::new(&lengths[literals..])])
    }

    fn packed_block(
        &mut self,
        [literals, distances]: &[HuffmanCode; 2],
        bytes: &mut Vec<u8>,
        max_bytes: usize,
    ) -> Result<(), InflateError> {
        // Repeats that follow each other at one distance are copied as one.
        let (mut distance, mut pending) = (0, 0);
        while bytes.len() + pending <= max_bytes {
            let length = match self.symbol(literals)? {
                symbol @ 0..=256 => {
                    repeat(bytes, distance, &mut pending);
                    if symbol == 256 {
                        return Ok(());
                    }
                    bytes.push(symbol as u8);
                    continue;
                }
                symbol @ 257..=284 => 3 + self.magnitude(symbol - 257, 4)?,
                285 => 258,
                _ => return Err(Corrupt),
            };
            let next = match self.symbol(distances)? {
                symbol @ 0..=29 => 1 + self.magnitude(symbol, 2)?,
                _ => return Err(Corrupt),
            };
            if next != distance {
                repeat(bytes, distance, &mut pending);
                distance = next;
            }
            if distance > bytes.len() {
                return Err(Corrupt);
            }
            pending += length;
        }
        Err(TooLong)
    }

    /// Lengths and distances come in groups of symbols, each with one more extra bit than the last.
    fn magnitude(&mut self, symbol: usize, group: usize) -> Result<usize, InflateError> {
        if symbol < 2 * group {
            return Ok(symbol);
        }
        let extra = symbol / group - 1;
        Ok(((group + symbol % group) << extra) + self.take(extra)?)
    }
}

/// Appends `pending` bytes from `distance` back. Each piece doubles what the next one can copy.
fn repeat(bytes: &mut Vec<u8>, distance: usize, pending: &mut usize) {
    let start = bytes.len() - distance;
    while *pending > 0 {
        let piece = (*pending).min(bytes.len() - start);
        bytes.extend_from_within(start..start + piece);
        *pending -= piece;
    }
}

/// Deflates `unit` repeated to about `size` bytes, far faster than a compressor would.
#[cfg(test)]
pub(super) fn bomb(unit: &str, size: usize) -> Vec<u8> {
    use miniz_oxide::deflate::core::create_comp_flags_from_zip_params as flags;
    use miniz_oxide::deflate::core::{CompressorOxide, TDEFLFlush, compress};

    // A flushed block ends on a whole byte, so copies of it can follow each other.
    let (plain, mut block) = (unit.repeat((1 << 18) / unit.len()), vec![0; 1 << 16]);
    let mut compressor = CompressorOxide::new(flags(6, -15, 0));
    let (.., length) = compress(&mut compressor, plain.as_bytes(), &mut block, TDEFLFlush::Full);
    let empty_last_block = vec![3, 0];
    [block[..length].repeat(size >> 18), empty_last_block].concat()
}

#[cfg(test)]
mod tests {
    use miniz_oxide::deflate::compress_to_vec;
    use miniz_oxide::inflate::decompress_to_vec;

    use super::*;

    #[test]
    fn it_agrees_with_miniz_oxide() {
        let mut rng = fastrand::Rng::with_seed(6);
        for round in 0..120 {
            let (mut plain, size) =
                (Vec::new(), if round < 4 { 70_000 } else { rng.usize(..1500) });
            while plain.len() < size {
                let (noise, top) = (rng.usize(1..40), rng.u8(..));
                plain.extend((0..noise).map(|_| rng.u8(..=top)));
                let from = rng.usize(..plain.len());
                (0..rng.usize(..400)).for_each(|offset| plain.push(plain[from + offset]));
            }
            let mut packed = compress_to_vec(&plain, round % 4 * 3);
            assert_eq!(inflate(&packed, plain.len()).as_ref(), Ok(&plain));
            if !plain.is_empty() {
                assert_eq!(inflate(&packed, plain.len() - 1), Err(TooLong));
            }
            assert_eq!(inflate(&packed[..rng.usize(..packed.len())], usize::MAX), Err(Corrupt));
            for _ in 0..5 {
                *rng.choice(packed.iter_mut()).unwrap() ^= 1 << rng.u8(..8);
                if let (Ok(ours), Ok(theirs)) =
                    (inflate(&packed, 1 << 20), decompress_to_vec(&packed))
                {
                    assert_eq!(ours, theirs);
                }
            }
        }
    }
}
