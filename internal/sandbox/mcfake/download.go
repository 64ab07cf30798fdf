package mcfake

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"net/http"
	"strings"
)

// download is a snapshot of one partition.
type download struct {
	session
	blocks []*block
	rows   int64
}

func (s *Server) createDownload(r *request) (*reply, error) {
	async, err := r.flag("asyncmode")
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	e, err := s.newSession(r)
	if err != nil {
		return nil, err
	}
	if e.partition() == nil {
		return nil, e.noPartition()
	}
	if err := s.spend(e.table, Download, s.limits.Downloads); err != nil {
		return nil, err
	}
	d := &download{session: e, blocks: e.partition().blocks}
	for _, b := range d.blocks {
		d.rows += b.rows
	}
	s.downloads[d.id] = d
	if async {
		return s.downloadReply(d, "initiating"), nil
	}
	return s.downloadReply(d, statusNormal), nil
}

func (s *Server) downloadReply(d *download, status string) *reply {
	doc := s.describeSession(&d.session, status)
	doc["DownloadID"], doc["RecordCount"] = d.id, d.rows
	return jsonReply(http.StatusOK, doc)
}

func (s *Server) findDownload(r *request) (*download, error) {
	d := s.downloads[r.query.Get("downloadid")]
	if d == nil || s.now().Sub(d.created) >= sessionLife {
		return nil, notFound("NoSuchDownload", "download %s does not exist", r.query.Get("downloadid"))
	}
	return d, s.checkResource(r, &d.session)
}

func (s *Server) reloadDownload(r *request) (*reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d, err := s.findDownload(r)
	if err != nil {
		return nil, err
	}
	return s.downloadReply(d, statusNormal), nil
}

func (s *Server) readRows(r *request) (*reply, error) {
	s.mu.Lock()
	d, err := s.findDownload(r)
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	var start, count int64
	if _, err := fmt.Sscanf(r.query.Get("rowrange"), "(%d,%d)", &start, &count); err != nil || start < 0 || count <= 0 || count > d.rows-start {
		return nil, invalid("InvalidRowRange", "rowrange must be (start,count) within the %d rows", d.rows)
	}
	picked, err := d.pick(r.query.Get("columns"))
	if err != nil {
		return nil, err
	}
	stream, err := d.encode(picked, start, count)
	if err != nil {
		return nil, err
	}
	encoding, body, err := compress(r.Header.Get("Accept-Encoding"), stream)
	rep := newReply(http.StatusOK, "application/octet-stream", body)
	if encoding != "" {
		rep.header.Set("Content-Encoding", encoding)
	}
	return rep, err
}

// pick returns the indexes of the named columns, or of all.
func (d *download) pick(names string) ([]int, error) {
	var picked []int
	if names == "" {
		for i := range d.columns {
			picked = append(picked, i)
		}
		return picked, nil
	}
	for name := range strings.SplitSeq(names, ",") {
		i := indexOf(d.columns, name)
		if i < 0 {
			return nil, invalid("InvalidColumnSpec", "table %s has no column %q", d.table.name, name)
		}
		picked = append(picked, i)
	}
	return picked, nil
}

// encode writes a range of rows as one stream, in the table's present types.
func (d *download) encode(picked []int, skip, count int64) ([]byte, error) {
	var out, sums []byte
	var summer checker
	summer.limits.CellBytes = math.MaxInt
	left := count
	row := func(b *block, cells [][]byte) {
		summer.summed = summer.summed[:0]
		for n, i := range picked {
			if i >= len(cells) || cells[i] == nil {
				continue
			}
			t := d.columns[i].typ
			out = binary.AppendUvarint(out, uint64(n+1)<<3|t.wireType())
			out = appendGrown(out, &cursor{data: cells[i]}, b.columns[i].typ, t)
			summer.cursor = cursor{data: cells[i]}
			summer.cell(n+1, b.columns[i].typ) // added fields are null, and nulls are not summed
		}
		sum := crc32.Checksum(summer.summed, castagnoli())
		out = binary.AppendUvarint(binary.AppendUvarint(out, tagEndRecord), uint64(sum))
		sums = binary.LittleEndian.AppendUint32(sums, sum)
	}
	for _, b := range d.blocks {
		if skip >= b.rows || left == 0 {
			skip -= b.rows
			continue
		}
		err := b.eachRow(func(cells [][]byte) error {
			if skip > 0 {
				skip--
			} else if left > 0 {
				left--
				row(b, cells)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	out = binary.AppendVarint(binary.AppendUvarint(out, tagCount), count)
	return binary.AppendUvarint(binary.AppendUvarint(out, tagChecksum), uint64(crc32.Checksum(sums, castagnoli()))), nil
}

// appendGrown copies a value stored as one type, with nulls for the struct
// fields that the type has gained since.
func appendGrown(out []byte, c *cursor, stored, now *dataType) []byte {
	item := func(stored, now *dataType) {
		if c.null() {
			out = append(out, 1)
		} else {
			out = appendGrown(append(out, 0), c, stored, now)
		}
	}
	items := func(stored, now *dataType) {
		n := c.uvarint()
		out = binary.AppendUvarint(out, n)
		for range n {
			item(stored, now)
		}
	}
	switch stored.kind {
	case kindMap:
		items(stored.key, now.key)
		items(stored.elem, now.elem)
	case kindArray:
		items(stored.elem, now.elem)
	case kindStruct:
		for i, f := range now.fields {
			if i < len(stored.fields) {
				item(stored.fields[i].typ, f.typ)
			} else {
				out = append(out, 1)
			}
		}
	default:
		out = append(out, c.skip(stored)...)
	}
	return out
}
