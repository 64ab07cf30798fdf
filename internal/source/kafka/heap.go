package kafkasource

// heapFloor is never touched, so it takes no memory. It counts as live heap, though, which keeps the
// collector from running at every other fetch and from handing back pages that the next one needs.
var heapFloor []byte //nolint:unused // only its size matters

func raiseHeapFloor() { heapFloor = make([]byte, 16<<20) }
