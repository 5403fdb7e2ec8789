//! Expanding 64 FSST codes at once. Each byte of their symbols is looked up for all of them, the
//! bytes are turned back into symbols, and the symbols are squeezed together eight at a time.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::symbols::{Positions, Table, Text};

/// The order of codes in which interleaving within 128-bit lanes leaves symbols in sequence.
const INTERLEAVED: [u8; 64] = {
    let mut order = [0; 64];
    let mut at = 0;
    while at < 64 {
        order[at] = (at % 16 / 2 * 8 + at / 16 * 2 + at % 2) as u8;
        at += 1;
    }
    order
};

/// For each byte of eight symbols, which of them it is in.
const CODE_OF_BYTE: [[u8; 8]; 8] = [[0; 8], [1; 8], [2; 8], [3; 8], [4; 8], [5; 8], [6; 8], [7; 8]];

/// Does what [`Table::expand_range`] does, for a whole stretch.
///
/// # Safety
/// The text must have room for eight more bytes for each code.
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi,avx512vbmi2,popcnt")]
pub(super) unsafe fn expand(
    table: &Table,
    stretch: &[u8],
    positions: &mut Positions,
    text: &mut Text,
) {
    let blocks = stretch.as_chunks::<64>().0;
    for (number, block) in blocks.iter().enumerate() {
        let codes: __m512i = cast(*block);
        let escapes = _mm512_cmpeq_epi8_mask(codes, _mm512_set1_epi8(-1));
        let literals = escapes << 1 | u64::from(text.escaped);
        if escapes & literals != 0 {
            // A literal looks like an escape, which happens only in binary values.
            // SAFETY: the caller left the room.
            unsafe { table.expand_range(stretch, 64 * number..64 * number + 64, positions, text) };
            continue;
        }
        text.escaped = escapes >> 63 == 1;
        let lengths = _mm512_mask_set1_epi8(look_up(&table.lengths, codes), literals, 1);

        let mut within = _mm512_add_epi8(lengths, _mm512_slli_epi64::<8>(lengths));
        within = _mm512_add_epi8(within, _mm512_slli_epi64::<16>(within));
        within = _mm512_add_epi8(within, _mm512_slli_epi64::<32>(within));
        positions.within.as_chunks_mut().0[number] = cast::<_, [u8; 64]>(within);

        let first = _mm512_mask_mov_epi8(look_up(&table.planes[0], codes), literals, codes);
        let interleaved = |bytes| _mm512_permutexvar_epi8(cast(INTERLEAVED), bytes);
        let (mut planes, codes) = ([interleaved(first); 8], interleaved(codes));
        (1..8).for_each(|byte| planes[byte] = look_up(&table.planes[byte], codes));

        let Text { start, mut length, .. } = *text;
        let groups = &mut positions.groups.as_chunks_mut::<8>().0[number];
        for (group, (symbols, before)) in transposed(planes).into_iter().zip(groups).enumerate() {
            let own_codes = _mm512_add_epi8(cast(CODE_OF_BYTE), _mm512_set1_epi8(8 * group as i8));
            let places = _mm512_set1_epi64(0x0706_0504_0302_0100);
            let kept = _mm512_cmplt_epu8_mask(places, _mm512_permutexvar_epi8(own_codes, lengths));
            let squeezed = _mm512_maskz_compress_epi8(kept, symbols);
            // SAFETY: these are eight codes, and the caller left eight bytes for each.
            unsafe { _mm512_storeu_si512(start.add(length).cast(), squeezed) };
            *before = length as u32;
            length += kept.count_ones() as usize;
        }
        text.length = length;
    }
    // SAFETY: the caller left the room.
    unsafe { table.expand_range(stretch, 64 * blocks.len()..stretch.len(), positions, text) };
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
fn look_up(table: &[u8; 256], codes: __m512i) -> __m512i {
    let [a, b, c, d]: [__m512i; 4] = cast(*table);
    let (low, high) =
        (_mm512_permutex2var_epi8(a, codes, b), _mm512_permutex2var_epi8(c, codes, d));
    _mm512_mask_mov_epi8(low, _mm512_movepi8_mask(codes), high)
}

/// From one vector for each byte of the symbols to one for each eight symbols.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn transposed([a, b, c, d, e, f, g, h]: [__m512i; 8]) -> [__m512i; 8] {
    let bytes = |x, y| [_mm512_unpacklo_epi8(x, y), _mm512_unpackhi_epi8(x, y)];
    let pairs = |x, y| [_mm512_unpacklo_epi16(x, y), _mm512_unpackhi_epi16(x, y)];
    let fours = |x, y| [_mm512_unpacklo_epi32(x, y), _mm512_unpackhi_epi32(x, y)];
    let (ab, cd, ef, gh) = (bytes(a, b), bytes(c, d), bytes(e, f), bytes(g, h));
    let half = |half: usize| {
        let (front, back) = (pairs(ab[half], cd[half]), pairs(ef[half], gh[half]));
        [fours(front[0], back[0]), fours(front[1], back[1])]
    };
    cast([half(0), half(1)])
}
