// Two rows of three float32 keys, sent and answered as raw bytes. Run it with `go run raw.go`.
package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"math"
	"net/http"
	"os"
)

// argsort returns the stable order of each row of cols keys.
func argsort(url string, keys []float32, cols int) ([]uint32, error) {
	var body bytes.Buffer
	if err := binary.Write(&body, binary.LittleEndian, keys); err != nil {
		return nil, err
	}
	target := fmt.Sprintf("%s/v1/argsort?dtype=float32&cols=%d", url, cols)
	reply, err := http.Post(target, "application/octet-stream", &body)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		problem, _ := io.ReadAll(reply.Body)
		return nil, fmt.Errorf("%s: %s", reply.Status, problem)
	}
	indices := make([]uint32, len(keys))
	return indices, binary.Read(reply.Body, binary.LittleEndian, indices)
}

func main() {
	url := os.Getenv("ARGSORTD_URL")
	if url == "" {
		url = "http://127.0.0.1:8080"
	}
	indices, err := argsort(url, []float32{3, 1, 2, 0.5, float32(math.NaN()), -1}, 3)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(indices)
}
