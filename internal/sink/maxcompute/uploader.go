package mcsink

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
)

const (
	// chunkBytes is how much of a partition's rows is packed at a time.
	chunkBytes = 60 << 10
	// tailMemory bounds the rows of all partitions that are not packed yet.
	tailMemory = 32 << 20
	// maxNewUploads is how often one partition's rows move to a new upload before giving up.
	maxNewUploads = 3
)

type uploadOptions struct {
	compression mc.Compression
	parallel    int
	blockBytes  int64
	spoolLimit  int64
	overwrite   bool
	// atomic keeps each partition in one upload, so that its rows appear together.
	atomic bool
}

// An uploader takes the rows of one commit to the service. Rows gather by
// partition into blocks in the spool, and full blocks are sent while more rows
// come. Nothing here commits, so an upload that fails can always be abandoned
// for a new one.
type uploader struct {
	uploadOptions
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
	forgotten bool // some blocks are no longer in the spool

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

// A stagedUpload holds all its rows and lacks only a commit.
type stagedUpload struct {
	mc.UploadID
	Rows int64 `json:"rows"`
}

func newUploader(options uploadOptions, client *mc.Client, blocksSent *atomic.Int64) *uploader {
	return &uploader{uploadOptions: options, client: client, blocksSent: blocksSent, parts: map[string]*part{}, spool: spool{limit: options.spoolLimit}}
}

func (u *uploader) part(partition string) (*part, error) {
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

func (u *uploader) add(ctx context.Context, out *output) error {
	u.largestCell = max(u.largestCell, out.largestCell)
	var from mc.Position
	for i, row := range out.placed {
		if i+1 < len(out.placed) && out.placed[i+1].partition == row.partition {
			continue
		}
		p, err := u.part(row.partition)
		if err != nil {
			return err
		}
		if p.tailTable != out.plan.table {
			if err := u.pack(ctx, p); err != nil {
				return err
			}
			p.tailTable = out.plan.table
		}
		u.tails -= p.tail.Memory()
		p.tail.Append(&out.rows, from, row.end)
		u.tails += p.tail.Memory()
		if from = row.end; len(p.tail.Data) >= chunkBytes {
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
func (u *uploader) pack(ctx context.Context, p *part) error {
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
	if p.open.bytes >= u.blockBytes {
		return u.send(ctx, p)
	}
	return nil
}

func (u *uploader) packAll(ctx context.Context) error {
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
func (u *uploader) send(ctx context.Context, p *part) error {
	if len(p.blocks) == mc.MaxBlocks {
		return fmt.Errorf("%s needs more than the %d blocks of one upload; raise --block-size or --spool-limit", p, mc.MaxBlocks)
	}
	b, number, table := p.open, len(p.blocks), u.table
	b.largestCell = u.largestCell
	p.open, p.blocks = block{}, append(p.blocks, &b)
	if u.sending == nil {
		u.sending, u.sendingCtx = errgroup.WithContext(ctx)
		u.sending.SetLimit(u.parallel)
	}
	ctx = u.sendingCtx
	if ctx.Err() != nil {
		return u.wait()
	}
	u.sending.Go(func() error { return u.put(ctx, p, number, &b, table) })
	return nil
}

func (u *uploader) wait() error {
	if u.sending == nil {
		return nil
	}
	sending := u.sending
	u.sending = nil
	return sending.Wait()
}

// put uploads one block. If the upload turns out stale it only notes that, for complete to mend.
func (u *uploader) put(ctx context.Context, p *part, number int, b *block, table *mc.Table) (err error) {
	p.mu.Lock()
	if p.upload == nil {
		p.upload, err = u.client.StartUpload(ctx, p.partition, table.Columns, u.overwrite)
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
	switch err := u.client.PutBlock(ctx, upload, number, u.spool.block(b), u.compression); {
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
func (u *uploader) flush(ctx context.Context) ([]*part, error) {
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

func (u *uploader) completeAll(ctx context.Context, parts []*part) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(u.parallel)
	for _, p := range parts {
		group.Go(func() error { return u.complete(ctx, p) })
	}
	return group.Wait()
}

// complete checks a part's upload, and sends its blocks to a new one if that one is stale.
func (u *uploader) complete(ctx context.Context, p *part) error {
	if p.stale == nil && !p.forgotten && !mc.Extends(p.upload.Columns, u.table.Columns) {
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
		if p.forgotten {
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
func (u *uploader) emptySpool(ctx context.Context) error {
	parts, err := u.flush(ctx)
	if err != nil {
		return err
	}
	for _, p := range parts {
		p.forgotten = true
		for _, b := range p.blocks {
			b.extents = nil
		}
	}
	if !u.atomic {
		// Later rows get uploads of their own, which can still follow a change of the table.
		u.retired = append(u.retired, parts...)
		clear(u.parts)
	}
	return u.spool.reset()
}

// stage completes the uploads and hands them over. The uploader is then ready for the next commit.
func (u *uploader) stage(ctx context.Context) ([]stagedUpload, error) {
	parts, err := u.flush(ctx)
	if err != nil {
		return nil, err
	}
	if err := u.completeAll(ctx, u.retired); err != nil {
		return nil, err
	}
	var staged []stagedUpload
	for _, p := range append(u.retired, parts...) {
		s := stagedUpload{UploadID: p.upload.UploadID}
		for _, b := range p.blocks {
			s.Rows += b.trailer.Count
		}
		staged = append(staged, s)
	}
	u.retired = nil
	clear(u.parts)
	return staged, u.spool.reset()
}

func (p *part) String() string { return partitionText(p.partition) }

func partitionText(partition string) string {
	if partition == "" {
		return "the table"
	}
	return "partition " + partition
}
