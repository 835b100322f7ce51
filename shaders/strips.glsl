// How a pass reads the whole picture. An invocation scans down a column, within one tile, so that neighbours read
// neighbouring texels.

struct Strip {
    uint x, top, bottom, tile;
    bool exists;
};

Strip this_strip()
{
    uint strips_per_tile = (p.tile_height - 1u) / TP_MEASURE_ROWS + 1u;
    uint tile_row = gl_GlobalInvocationID.y / strips_per_tile, x = gl_GlobalInvocationID.x;
    uint top = tile_row * p.tile_height + gl_GlobalInvocationID.y % strips_per_tile * TP_MEASURE_ROWS;
    uint tile = tile_at(uvec2(x, top));
    return Strip(x, top, min(top + TP_MEASURE_ROWS, (tile_row + 1u) * p.tile_height), tile,
                 all(lessThan(uvec2(x, top), picture_size())) && tile < p.tiles);
}
