"""The files of one run, opened: its header, and the pieces to read."""

from collections.abc import Iterator, Sequence
from functools import partial

from evalkit.data import Chunk, Header, Needs
from evalkit.dumps.coco import COCO_OPTIONS, coco_of
from evalkit.dumps.compact_format import METADATA_KEY
from evalkit.dumps.decoder import Decoder, gather_facts
from evalkit.dumps.facts import RawBatch
from evalkit.dumps.shard import DEFAULT_CHUNK_BYTES, Piece, Shard
from evalkit.dumps.sources import Location, Source, locate_all
from evalkit.errors import DumpError, SettingsError
from evalkit.options import READING, Options, flag_of, names_in

_SMALL_FILE = 2**20  # small files are opened by the workers, several to a piece
_SMALL_FILES_PER_PIECE = 16


def open_shard(source: Source) -> Shard:
    """Import a format's library only when a file needs it."""
    if source.format == "parquet":
        from evalkit.dumps.compact_reader import CompactShard
        from evalkit.dumps.parquet import open_parquet
        from evalkit.dumps.plain_parquet import PlainShard

        with source.reading("Parquet"):
            file = open_parquet(source)
            schema = file.schema_arrow
        if METADATA_KEY in (schema.metadata or {}):
            return CompactShard(source, file)
        if "target_crowd" in schema.names:
            raise DumpError(f"{source.name}: this compact dump lost its metadata in another tool. Use the original.")
        return PlainShard(source, file)
    if source.format == "pt":
        from evalkit.dumps.pt import TorchShard

        return TorchShard(source)
    if source.format == "json":
        from evalkit.dumps.coco_results import ResultsShard

        return ResultsShard(source)
    from evalkit.dumps.numpy_files import NpyShard, NpzShard

    return NpzShard(source) if source.format == "npz" else NpyShard(source)


class Dump:
    def __init__(self, locations: Sequence[Location], options: Options) -> None:
        self.sources = locate_all(locations)
        self.options = options
        self.name = self.sources[0].name
        self._first = open_shard(self.sources[0])
        coco = coco_of(options)
        found = self._first.stated_header(coco) or gather_facts(self._samples(), options)
        if not found:
            raise DumpError(f"{self.name}: the dump has no images.")
        self.is_baked = isinstance(found, Header)
        self.is_compact = self.is_baked and self.sources[0].format == "parquet"
        self.baked_options = self._baked_options(found) if isinstance(found, Header) else ()
        for name in self.baked_options:
            if getattr(options, name):
                raise SettingsError(f"{self.name}: {flag_of(name)} does not apply. {self._first.why_baked}")
        self.decoder = Decoder.of(found, options, self.name, coco, one_file=len(self.sources) == 1)
        self.header = self.decoder.header

    def _baked_options(self, header: Header) -> tuple[str, ...]:
        """List the reading options that a file with its own header cannot take. Targets that it lacks stay open."""
        of_targets = ("targets", *COCO_OPTIONS, *(("target_class_offset",) if self.is_compact else ()))
        still_open = ("drop_duplicates", *(() if header.has_targets else of_targets))
        return tuple(name for name in names_in(READING) if name not in still_open)

    def _samples(self) -> Iterator[tuple[str, list[RawBatch]]]:
        for index, source in enumerate(self.sources):
            for batches in (open_shard(source) if index else self._first).samples():
                yield source.name, batches

    def pieces(self, needs: Needs) -> Iterator[Piece]:
        if needs.floor is not None and needs.floor < self.header.floor:
            raise SettingsError(
                f"{self.name}: it holds only scores from {self.header.floor:g} up, but the floor is {needs.floor:g}. "
                f"Pass --nms-conf-threshold {self.header.floor:g} (and --oks-conf-threshold, if OKS's is lower too), "
                "or write it again with a lower floor."
            )
        chunk_bytes = self.options.chunk_bytes or DEFAULT_CHUNK_BYTES
        yield from self._first.pieces(chunk_bytes, needs)
        small: list[Source] = []
        for source in [*self.sources[1:], None]:
            is_small = source is not None and source.size < _SMALL_FILE
            if small and (not is_small or len(small) == _SMALL_FILES_PER_PIECE):
                yield Piece(partial(_read_files, small, chunk_bytes, self.is_baked), sum(file.size for file in small))
                small = []
            if source is not None and is_small:
                small.append(source)
            elif source is not None:
                yield from _open_alike(source, self.is_baked).pieces(chunk_bytes, needs)


def _open_alike(source: Source, is_baked: bool) -> Shard:
    shard = open_shard(source)
    if bool(shard.why_baked) != is_baked or source.format == "json":
        raise DumpError(f"{source.name}: compact dumps, dense dumps and COCO results cannot be shards of one run.")
    return shard


def _read_files(
    files: list[Source], chunk_bytes: int, is_baked: bool, decoder: Decoder, needs: Needs
) -> Iterator[Chunk]:
    for source in files:
        for piece in _open_alike(source, is_baked).pieces(chunk_bytes, needs):
            yield from piece.read(decoder, needs)
