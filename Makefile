NAME := fast-opencode-compaction
VERSION = $(shell node -p 'require("./package.json").version')

# One set of flags for every target, and for shim/build.mjs: each new set compiles SQLite again.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false
GO_BUILD := go build -ldflags='-s -w'

TOOLS := node_modules/.bin
INSTALLED := node_modules/.package-lock.json
NODE_TEST := $(TOOLS)/node --test --test-concurrency=2 --test-reporter=spec
FUZZ_TIME := 15s

# In Node's names, which shim/binary.js looks for.
TARGETS := linux-x64 linux-arm64 darwin-x64 darwin-arm64 win32-x64 win32-arm64
REMOTE := origin
TAG = prebuilt-v$(VERSION)

.PHONY: build demo test test-long fuzz test-tools lint bench dist release

build:
	$(GO_BUILD) -o bin/ ./cmd/$(NAME)

demo: build
	bin/$(NAME) demo

test: build test-tools
	go test ./...
	$(NODE_TEST) 'shim/test/**/*.test.mjs'
	@.ci/postgres check || true

test-long: build test-tools fuzz
	go test -tags long -timeout 60m ./...
	CGO_ENABLED=1 go test -race -timeout 60m ./...
	go test -C testdata/gitleaks ./...
	$(NODE_TEST) 'shim/test/*.long.mjs'

# Go fuzzes one target at a time; without -fuzz it only runs the seeds.
fuzz:
	grep -rEo --include='*_test.go' '^func Fuzz\w+' cmd internal | while IFS=': ' read -r file _ target; do \
		go test -tags long -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZ_TIME) ./$${file%/*} || exit; \
	done

test-tools: $(INSTALLED)
	@.ci/test-tools

lint: $(INSTALLED)
	.ci/layers
	@unformatted=$$(gofmt -l cmd internal testdata) && test -z "$$unformatted" || { echo "gofmt: $$unformatted"; exit 1; }
	go vet ./...
	go vet -tags long ./...
	go tool staticcheck ./...
	go tool staticcheck -tags long ./...
	$(TOOLS)/node $(TOOLS)/tsc --noEmit
	$(TOOLS)/node $(TOOLS)/tsc --noEmit -p internal/serve/web
	$(TOOLS)/node $(TOOLS)/oxlint --deny-warnings

bench: build test-tools
	go test -p 1 -run '^$$' -bench . -benchmem -timeout 60m ./...
	for file in $(wildcard shim/test/*.bench.mjs); do $(TOOLS)/bun $$file || exit; done

# dist/package holds every target's binary; each tarball holds one.
dist:
	rm -rf dist && mkdir dist
	npm pack --silent --pack-destination dist
	cd dist && tar -xzf $(NAME)-$(VERSION).tgz && rm $(NAME)-$(VERSION).tgz
	cd dist/package && npm pkg delete devDependencies allowScripts
	set -e; mkdir dist/prebuilt; for target in $(TARGETS); do \
		GOOS=$$(echo $${target%-*} | sed s/win32/windows/) GOARCH=$$(echo $${target#*-} | sed s/x64/amd64/) \
			$(GO_BUILD) -o dist/package/prebuilt/$$target/ ./cmd/$(NAME); \
		tar -czf dist/$(NAME)-$(VERSION)-$$target.tgz -C dist package; \
		mv dist/package/prebuilt/$$target dist/prebuilt; \
	done
	rmdir dist/package/prebuilt && mv dist/prebuilt dist/package

# Pushes dist/package as a commit with no parent, so that no branch carries binaries. An existing tag is refused.
release: dist
	set -e; export GIT_INDEX_FILE="$$PWD/dist/index"; \
	git --work-tree=dist/package add --all --force; \
	tree=$$(git write-tree); \
	commit=$$(git commit-tree -m "Prebuild $(VERSION) from $$(git rev-parse HEAD)" $$tree); \
	git push "$(REMOTE)" "$$commit:refs/tags/$(TAG)"

$(INSTALLED): package-lock.json
	npm ci --include=dev --loglevel=error
