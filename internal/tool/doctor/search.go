package doctor

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/embedding"
	"fast-opencode-compaction/internal/tool/setup"
)

func checkSearch(c check, stateDir string) {
	const index = "`" + setup.Name + " index`"
	switch e := archive.EmbedderAt(filepath.Join(stateDir, archive.FileName)); {
	case e.Model == "":
		c.ok("by words; " + index + " adds search by meaning")
	case e.KeyVariable != "" && os.Getenv(e.KeyVariable) == "":
		c.warn("the embeddings endpoint's key, "+e.KeyVariable+", is not set", "set it here and where the host starts")
	case e.URL != "":
		address, _ := url.Parse(e.URL) // index has checked it
		c.ok("by words and meaning; " + e.Model + " at " + address.Host + " is sent messages, notes, commits and queries, with secrets removed")
	default:
		dir, err := embedding.LocalDir()
		if err = cmp.Or(err, embedding.Check(dir)); err != nil {
			c.warn("the embedding model cannot be used: "+err.Error(), "run "+index)
		} else {
			c.ok("by words and meaning, with the model in " + dir)
		}
	}
}
