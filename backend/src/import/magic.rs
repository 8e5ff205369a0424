//! Recognises gzip, zstd, tar and zip by their magic numbers.

pub const GZIP: &[u8] = b"\x1f\x8b";
/// A frame of data, and the frame that `pzstd` puts before it.
const ZSTD: [&[u8]; 2] = [b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"];
pub const ZIP: [&[u8]; 2] = [b"PK\x03\x04", b"PK\x05\x06"];
/// A tar header says `ustar` at this offset.
pub const TAR_MARK: std::ops::Range<usize> = 257..262;

/// Whether the bytes are the start of gzip, zstd or tar. Many documents and programs are zips, so those do not count.
pub fn is_stream_archive(start: &[u8]) -> bool {
    start.starts_with(GZIP) || is_zstd(start) || is_tar(start)
}

pub fn is_zstd(start: &[u8]) -> bool {
    ZSTD.iter().any(|magic| start.starts_with(magic))
}

pub fn is_tar(start: &[u8]) -> bool {
    start.get(TAR_MARK) == Some(b"ustar")
}
