// Package upload takes encoded rows to the tunnel, and commits them. Rows gather by partition
// into blocks, which stay in a spool until their commit so that they can be sent again.
package upload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"kpipe/internal/app"
	mc "kpipe/internal/maxcompute"
	"kpipe/internal/sink/maxcompute/encode"
)

const (
	// chunkBytes is how much of a partition's rows is packed at a time.
	chunkBytes = 60 << 10
	// tailMemory bounds the rows of all partitions that are not packed yet.
	tailMemory = 32 << 20
	// maxNewUploads is how often one partition's rows move to a new upload before giving up.
	maxNewUploads = 3
)

// Options say how rows are sent.
type Options struct {
	Compression mc.Compression
	Parallel    int // blocks in flight
	BlockBytes  int64
	SpoolLimit  int64
	Overwrite   bool
	// Atomic keeps each partition in one upload, so that its rows appear together.
	Atomic bool
}

// An Uploader sends the rows of one commit. Full blocks are sent while more rows come.
// It commits nothing, so an upload that fails can always be abandoned for a new one.
type Uploader struct {
	options    Options
	client     *mc.Client
	blocksSent *atomic.Int64

	table       *mc.Table // the widest that rows have been encoded for
	largestCell int
	parts       map[string]*part
	retired     []*part // complete uploads whose rows have left the spool
	spool       spool
	packer      mc.Packer
	tails       int // the memory of every part's tail

	sending    *errgroup.Group
	sendingCtx context.Context // ends with the first failure among them
}

// A part is one partition's share of a commit.
type part struct {
	partition string
	tail      mc.Rows
	tailTable *mc.Table
	open      block
	blocks    []*block
	unspooled bool // some blocks are no longer in the spool

	mu     sync.Mutex // for the goroutines that send its blocks
	upload *mc.Upload
	stale  error // why upload must be replaced
}

type block struct {
	trailer     mc.Trailer
	extents     []extent
	bytes       int64 // before packing
	largestCell int   // in the load so far
}

// Staged is an upload that holds all its rows and lacks only a commit.
type Staged struct {
	mc.UploadID
	Rows int64 `json:"rows"`
}

// New returns an Uploader that counts the blocks it has sent in blocksSent.
func New(options Options, client *mc.Client, blocksSent *atomic.Int64) *Uploader {
	return &Uploader{options: options, client: client, blocksSent: blocksSent, parts: map[string]*part{}, spool: spool{limit: options.SpoolLimit}}
}

// IsEmpty reports whether no upload is open.
func (u *Uploader) IsEmpty() bool { return len(u.parts) == 0 }

// Has reports whether a partition has an open upload.
func (u *Uploader) Has(partition string) bool { return u.parts[partition] != nil }

// Include gives a partition an upload even if it gets no rows.
func (u *Uploader) Include(partition string) error {
	_, err := u.part(partition)
	return err
}

func (u *Uploader) part(partition string) (*part, error) {
	p := u.parts[partition]
	if p == nil {
		if len(u.parts) == mc.MaxPartitions {
			return nil, fmt.Errorf("the rows spread over more than %d partitions, which is all that a table can have", mc.MaxPartitions)
		}
		p = &part{partition: partition}
		u.parts[partition] = p
	}
	return p, nil
}

// Add takes a batch of rows. The table is the newest known, and may be wider than the batch's.
func (u *Uploader) Add(ctx context.Context, table *mc.Table, batch *encode.Batch) error {
	u.table, u.largestCell = table, max(u.largestCell, batch.LargestCell)
	var from mc.Position
	for i, row := range batch.Rows {
		if i+1 < len(batch.Rows) && batch.Rows[i+1].Partition == row.Partition {
			continue
		}
		p, err := u.part(row.Partition)
		if err != nil {
			return err
		}
		if p.tailTable != batch.Table {
			if err := u.pack(ctx, p); err != nil {
				return err
			}
			p.tailTable = batch.Table
		}
		u.tails -= p.tail.Memory()
		p.tail.Append(&batch.Records, from, row.End)
		u.tails += p.tail.Memory()
		from = row.End
		if len(p.tail.Data) >= chunkBytes {
			if err := u.pack(ctx, p); err != nil {
				return err
			}
		}
	}
	if u.tails > tailMemory {
		if err := u.packAll(ctx); err != nil {
			return err
		}
	}
	if u.spool.full(u.tails) {
		return u.emptySpool(ctx)
	}
	return nil
}

// pack moves a part's tail to its open block, and sends the block if that fills it.
func (u *Uploader) pack(ctx context.Context, p *part) error {
	if p.tail.Count() == 0 {
		return nil
	}
	packed, err := u.packer.Pack(p.tail.Data)
	if err != nil {
		return err
	}
	e, err := u.spool.add(packed, p.tailTable)
	if err != nil {
		return err
	}
	p.open.extents = append(p.open.extents, e)
	p.open.trailer.Add(&p.tail)
	p.open.bytes += int64(len(p.tail.Data))
	p.tail.Truncate(mc.Position{})
	if p.open.bytes >= u.options.BlockBytes {
		return u.send(ctx, p)
	}
	return nil
}

func (u *Uploader) packAll(ctx context.Context) error {
	for _, p := range u.parts {
		if err := u.pack(ctx, p); err != nil {
			return err
		}
		p.tail = mc.Rows{}
	}
	u.tails = 0
	return nil
}

// send closes a part's open block and starts to upload it, as soon as there is room.
func (u *Uploader) send(ctx context.Context, p *part) error {
	if len(p.blocks) == mc.MaxBlocks {
		return fmt.Errorf("%s needs more than the %d blocks of one upload; raise --block-size or --spool-limit", p, mc.MaxBlocks)
	}
	b, number, table := p.open, len(p.blocks), u.table
	b.largestCell = u.largestCell
	p.open, p.blocks = block{}, append(p.blocks, &b)
	if u.sending == nil {
		u.sending, u.sendingCtx = errgroup.WithContext(ctx)
		u.sending.SetLimit(u.options.Parallel)
	}
	ctx = u.sendingCtx
	if ctx.Err() != nil {
		return u.wait()
	}
	u.sending.Go(func() error { return u.put(ctx, p, number, &b, table) })
	return nil
}

func (u *Uploader) wait() error {
	if u.sending == nil {
		return nil
	}
	sending := u.sending
	u.sending = nil
	return sending.Wait()
}

// put uploads one block. If the upload turns out stale it only notes that, and complete replaces it.
func (u *Uploader) put(ctx context.Context, p *part, number int, b *block, table *mc.Table) (err error) {
	p.mu.Lock()
	if p.upload == nil {
		p.upload, err = u.client.StartUpload(ctx, p.partition, table.Columns, u.options.Overwrite)
	}
	upload, stale := p.upload, p.stale
	p.mu.Unlock()
	if _, ok := errors.AsType[*mc.NetworkError](err); ok && !errors.Is(err, app.ErrInterrupted) {
		err = fmt.Errorf("%w; --tunnel-endpoint names another tunnel", err)
	}
	if err != nil {
		return fmt.Errorf("starting an upload to %s: %w", p, err)
	}
	if stale != nil {
		return nil
	}
	if b.largestCell > upload.MaxCellBytes {
		return fmt.Errorf("a value has %d bytes and this project takes %d; --max-cell-size %[2]d makes such rows dirty records",
			b.largestCell, upload.MaxCellBytes)
	}
	switch err := u.client.PutBlock(ctx, upload, number, u.spool.block(b), u.options.Compression); {
	case errors.Is(err, mc.ErrStale):
		p.mu.Lock()
		defer p.mu.Unlock()
		p.stale = err
	case err != nil:
		return fmt.Errorf("sending block %d of %s: %w", number, upload.UploadID, err)
	default:
		u.blocksSent.Add(1)
	}
	return nil
}

// flush leaves every part with an open upload that holds exactly its rows.
func (u *Uploader) flush(ctx context.Context) ([]*part, error) {
	if err := u.packAll(ctx); err != nil {
		return nil, err
	}
	var parts []*part
	for _, partition := range slices.Sorted(maps.Keys(u.parts)) {
		p := u.parts[partition]
		parts = append(parts, p)
		// A partition to be emptied gets a block of no rows.
		if p.open.trailer.Count > 0 || len(p.blocks) == 0 {
			if err := u.send(ctx, p); err != nil {
				return nil, err
			}
		}
	}
	if err := u.wait(); err != nil {
		return nil, err
	}
	return parts, u.completeAll(ctx, parts)
}

func (u *Uploader) completeAll(ctx context.Context, parts []*part) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(u.options.Parallel)
	for _, p := range parts {
		group.Go(func() error { return u.complete(ctx, p) })
	}
	return group.Wait()
}

// complete checks a part's upload, and sends its blocks to a new one if that one is stale.
func (u *Uploader) complete(ctx context.Context, p *part) error {
	if p.stale == nil && !p.unspooled && !mc.Extends(p.upload.Columns, u.table.Columns) {
		// The service might refuse this upload only at its commit, when it is too late for another.
		p.stale = errors.New("the table has grown")
	}
	for replaced := 0; ; replaced++ {
		if p.stale == nil {
			rows := make([]int64, len(p.blocks))
			for i, b := range p.blocks {
				rows[i] = b.trailer.Count
			}
			err := u.client.Verify(ctx, p.upload.UploadID, rows)
			if err == nil {
				return nil
			}
			if !errors.Is(err, mc.ErrStale) {
				return fmt.Errorf("checking %s: %w", p.upload.UploadID, err)
			}
			p.stale = err
		}
		if p.unspooled {
			return fmt.Errorf("%s: %w, and its first rows are no longer at hand to send again; run again, or raise --spool-limit",
				p.upload.UploadID, p.stale)
		}
		if replaced == maxNewUploads {
			return fmt.Errorf("%s: %w (gave up after %d uploads)", p.upload.UploadID, p.stale, replaced+1)
		}
		p.upload, p.stale = nil, nil
		for number, b := range p.blocks {
			if err := u.put(ctx, p, number, b, u.table); err != nil {
				return err
			}
		}
	}
}

// emptySpool makes room in a commit that has outgrown the spool.
func (u *Uploader) emptySpool(ctx context.Context) error {
	parts, err := u.flush(ctx)
	if err != nil {
		return err
	}
	for _, p := range parts {
		p.unspooled = true
		for _, b := range p.blocks {
			b.extents = nil
		}
	}
	if !u.options.Atomic {
		// Later rows get uploads of their own, which can still follow a change of the table.
		u.retired = append(u.retired, parts...)
		clear(u.parts)
	}
	return u.spool.reset()
}

// Stage completes the uploads and hands them over. The Uploader is then ready for the next commit.
func (u *Uploader) Stage(ctx context.Context, table *mc.Table) ([]Staged, error) {
	u.table = table
	parts, err := u.flush(ctx)
	if err != nil {
		return nil, err
	}
	if err := u.completeAll(ctx, u.retired); err != nil {
		return nil, err
	}
	var staged []Staged
	for _, p := range append(u.retired, parts...) {
		s := Staged{UploadID: p.upload.UploadID}
		for _, b := range p.blocks {
			s.Rows += b.trailer.Count
		}
		staged = append(staged, s)
	}
	u.retired = nil
	clear(u.parts)
	return staged, u.spool.reset()
}

func (p *part) String() string { return PartitionText(p.partition) }

// PartitionText names a partition in a message.
func PartitionText(partition string) string {
	if partition == "" {
		return "the table"
	}
	return "partition " + partition
}
