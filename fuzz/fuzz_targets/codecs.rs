//! Every codec, bare and in Hadoop's framing. An input is the codec's name, NUL, and the bytes.
#![no_main]

use hformat_core::Codec;
use hformat_fuzz as _;
use hformat_hadoop::{block, stream};

const LIMIT: usize = 1 << 20;

/// Our Snappy decodes as `snap` does, and `snap` decodes what ours encodes.
fn compare_snappy(bytes: &[u8], ours: Option<Vec<u8>>) {
    let theirs = |bytes: &[u8]| snap::raw::Decoder::new().decompress_vec(bytes).ok();
    if snap::raw::decompress_len(bytes).is_ok_and(|size| size <= LIMIT) && !bytes.is_empty() {
        assert!(ours == theirs(bytes), "the decoders differ");
    }
    let (mut general, mut integers) = (Vec::new(), Vec::new());
    block::compress(Codec::Snappy.into(), bytes, &mut general).unwrap();
    block::compress_integers(bytes, bytes.len() / 8, &mut integers).unwrap();
    assert!([general, integers].iter().all(|packed| theirs(packed).unwrap() == bytes));
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [name, bytes] = input.splitn(2, |&byte| byte == 0).collect::<Vec<_>>()[..] else { return };
    let Ok(codec) = String::from_utf8_lossy(name).parse::<Codec>() else { return };
    _ = stream::decompress(codec, bytes, &mut Vec::new(), LIMIT);
    _ = block::decompress_into(codec, bytes, &mut [0; 4096]);
    let mut plain = Vec::new();
    let plain = block::decompress(codec, bytes, &mut plain, LIMIT).ok().map(|()| plain);
    if codec == Codec::Snappy {
        compare_snappy(bytes, plain);
    } else if codec == Codec::Lzo {
        let (mut packed, mut plain) = (Vec::new(), Vec::new());
        block::compress(codec.into(), bytes, &mut packed).unwrap();
        block::decompress(codec, &packed, &mut plain, LIMIT).unwrap();
        assert!(plain == bytes);
    }
});
