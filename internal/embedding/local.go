package embedding

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/embedding/bert"
)

// The model that runs on this machine, and the revision of it on Hugging Face that the checksums are of.
const (
	LocalModel = "sentence-transformers/all-MiniLM-L6-v2"
	revision   = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
)

type modelFile struct {
	name, sha256 string
	size         int64
}

var modelFiles = []modelFile{
	{bert.VocabularyFile, "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3", 231_508},
	{bert.WeightsFile, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db", 90_868_376},
}

// LocalDir gives the folder in the user's cache where the model belongs.
func LocalDir() (string, error) {
	cache, err := config.CacheDir()
	return filepath.Join(cache, filepath.Base(LocalModel)), err
}

// Local runs the model in dir, on one core. The model is in memory only during a call.
func Local(dir string) Embedder {
	return func(ctx context.Context, texts []string) ([][]float32, error) {
		model, err := bert.Open(dir)
		if err != nil {
			return nil, err
		}
		defer model.Close()
		return model.Embed(ctx, texts)
	}
}

// Check reports whether dir has the model, whole.
func Check(dir string) error {
	for _, file := range modelFiles {
		if err := file.check(dir); err != nil {
			return err
		}
	}
	return nil
}

func (f modelFile) check(dir string) error {
	file, err := os.Open(filepath.Join(dir, f.name))
	if err != nil {
		return err
	}
	defer file.Close()
	return f.copy(io.Discard, file, file.Name())
}

func (f modelFile) copy(to io.Writer, from io.Reader, source string) error {
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, hash), io.LimitReader(from, f.size+1)); err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	if hex.EncodeToString(hash.Sum(nil)) != f.sha256 {
		return fmt.Errorf("%s is not the %s of %s: its checksum differs", source, f.name, LocalModel)
	}
	return nil
}

// Install puts into dir what it lacks of the model: from a folder or, with none, from Hugging Face or the mirror in
// HF_ENDPOINT. Nothing else in the program downloads.
func Install(ctx context.Context, dir, folder string, progress func(done, total int64)) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, file := range modelFiles {
		if file.check(dir) != nil {
			if err := file.install(ctx, dir, folder, progress); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f modelFile) install(ctx context.Context, dir, folder string, progress func(done, total int64)) error {
	from, source, err := f.open(ctx, folder)
	if err != nil {
		return err
	}
	defer from.Close()
	partial, err := os.CreateTemp(dir, f.name+".*")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	err = f.copy(&counter{partial, 0, func(done int64) { progress(done, f.size) }}, from, source)
	if err = cmp.Or(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), filepath.Join(dir, f.name))
}

func (f modelFile) open(ctx context.Context, folder string) (_ io.ReadCloser, source string, _ error) {
	if folder != "" {
		source = filepath.Join(folder, f.name)
		file, err := os.Open(source)
		return file, source, err
	}
	source = strings.TrimSuffix(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/") + "/" + LocalModel + "/resolve/" + revision + "/" + f.name
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return nil, "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, "", err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, "", fmt.Errorf("%s: %s", source, response.Status)
	}
	return response.Body, source, nil
}

type counter struct {
	io.Writer
	done   int64
	report func(done int64)
}

func (c *counter) Write(data []byte) (int, error) {
	c.done += int64(len(data))
	c.report(c.done)
	return c.Writer.Write(data)
}
