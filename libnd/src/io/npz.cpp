#include <unistd.h>
#include <zip.h>

#include <algorithm>
#include <cerrno>
#include <deque>

#include "io/formats.h"
#include "io/payload.h"

namespace nd::io {
namespace {

constexpr std::string_view member_suffix = ".npy";

struct Discard {
  void operator()(zip_t* archive) const { zip_discard(archive); }
};
using Archive = std::unique_ptr<zip_t, Discard>;

class MemberSource final : public Source {
 public:
  MemberSource(const Source& file, zip_t* archive, const zip_stat_t& entry)
      : Source(fmt::format("{}, member {}", file.label(), excerpt(entry.name))) {
    const bool is_stored = entry.comp_method == ZIP_CM_STORE;
    if (!is_stored && entry.comp_method != ZIP_CM_DEFLATE) {
      refuse("zip method {} is not supported: members are stored or deflated", entry.comp_method);
    }
    most_left_ = static_cast<std::int64_t>(
        std::min(entry.size, entry.comp_size * (is_stored ? 1 : max_deflate_ratio)));
    member_ = zip_fopen_index(archive, entry.index, 0);
    if (member_ == nullptr) refuse("cannot read it: {}", zip_strerror(archive));
  }
  ~MemberSource() override { zip_fclose(member_); }

  std::int64_t read_up_to(void* destination, std::int64_t count) override {
    // Older releases of libzip cut a request down to zlib's 32 bits.
    constexpr std::int64_t largest_read = 1 << 30;
    std::int64_t done = 0;
    while (done < count) {
      const zip_int64_t got = zip_fread(member_, static_cast<char*>(destination) + done,
                                        std::min(count - done, largest_read));
      if (got < 0) refuse("it is damaged: {}", zip_file_strerror(member_));
      if (got == 0) break;
      done += got;
    }
    most_left_ -= done;
    return done;
  }

  [[nodiscard]] std::int64_t most_left() const override { return most_left_; }

 private:
  zip_file_t* member_ = nullptr;
  std::int64_t most_left_ = 0;
};

Archive open_archive(const InputFile& file) {
  const int descriptor = file.duplicate();
  int code = 0;
  Archive archive(zip_fdopen(descriptor, 0, &code));
  if (archive != nullptr) return archive;
  ::close(descriptor);
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  file.refuse("the archive is cut off or damaged: {}", reason);
}

std::vector<zip_stat_t> list_arrays(const InputFile& file, zip_t* archive) {
  std::vector<zip_stat_t> entries;
  // Members that share their bytes could make a small file fill any amount of memory.
  auto unclaimed = static_cast<zip_uint64_t>(file.size());
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive, 0); ++index) {
    zip_stat_t entry;
    if (zip_stat_index(archive, index, 0, &entry) != 0) {
      file.refuse("the archive is damaged: {}", zip_strerror(archive));
    }
    const std::string_view name = entry.name;
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    if (name.ends_with(".pkl")) {
      file.refuse("it is a PyTorch pickle, which is never loaded; save it as safetensors");
    }
    if (!name.ends_with(member_suffix)) {
      file.refuse("it is a zip archive but no npz file: {} is not an npy file", excerpt(name));
    }
    if (entry.comp_size > unclaimed) file.refuse("its members claim more than the file can hold");
    unclaimed -= entry.comp_size;
    entries.push_back(entry);
  }
  return entries;
}

// Lets libzip write a new archive into an OutputFile.
struct Destination {
  std::FILE* stream;
  int system_error = 0;

  zip_int64_t answer(void* data, zip_uint64_t length, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = 0;
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_WRITE:
        return checked(std::fwrite(data, 1, length, stream) == length ? zip_int64_t(length) : -1);
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto* seek = static_cast<const zip_source_args_seek_t*>(data);
        return checked(::fseeko(stream, seek->offset, seek->whence));
      }
      case ZIP_SOURCE_TELL_WRITE:
        return checked(::ftello(stream));
      case ZIP_SOURCE_ERROR: {
        const std::array<int, 2> codes{ZIP_ER_WRITE, system_error};
        std::memcpy(data, codes.data(), sizeof(codes));
        return sizeof(codes);
      }
      default:  // There is nothing to read, and the OutputFile commits or rolls back by itself.
        return 0;
    }
  }

  zip_int64_t checked(zip_int64_t result) {
    if (result < 0) system_error = errno;
    return result;
  }
};

Archive create_archive(Destination& destination) {
  const auto answer = [](void* state, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    return static_cast<Destination*>(state)->answer(data, length, command);
  };
  zip_source_t* source = zip_source_function_create(answer, &destination, nullptr);
  Archive archive(zip_open_from_source(source, ZIP_CREATE | ZIP_TRUNCATE, nullptr));
  if (archive != nullptr) return archive;
  zip_source_free(source);
  fail<MemoryError>("save_all: no memory to start a zip archive");
}

// libzip reads `content` when the archive is closed.
bool add_member(zip_t* archive, const std::string& name, NpyContent& content, bool compress) {
  const std::array<zip_buffer_fragment_t, 2> fragments{
      {{reinterpret_cast<zip_uint8_t*>(content.header.data()), content.header.size()},
       {static_cast<zip_uint8_t*>(content.rows.raw_data()), bytes_of(content.rows).size()}}};
  zip_source_t* source =
      zip_source_buffer_fragment(archive, fragments.data(), content.rows.size() == 0 ? 1 : 2, 0);
  if (source == nullptr) return false;
  const zip_int64_t index = zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_UTF_8);
  if (index < 0) {
    zip_source_free(source);
    return false;
  }
  // libzip's default level is the slowest, for next to no gain on numbers.
  constexpr zip_uint32_t zlib_default_level = 6;
  // A fixed date gives equal arrays equal files.
  constexpr zip_uint16_t first_of_january_1980 = 0x21;
  return zip_set_file_compression(archive, index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                  compress ? zlib_default_level : 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, first_of_january_1980, 0) == 0;
}

}  // namespace

ArrayMap read_npz(const InputFile& file) {
  const Archive archive = open_archive(file);
  ArrayMap arrays;
  for (const zip_stat_t& entry : list_arrays(file, archive.get())) {
    const std::string name(entry.name, std::strlen(entry.name) - member_suffix.size());
    if (arrays.contains(name)) file.refuse("it holds two arrays named {}", excerpt(name));
    MemberSource member(file, archive.get(), entry);
    arrays.emplace(name, read_npy(member));
  }
  return arrays;
}

void write_npz(OutputFile& file, const ArrayMap& arrays, bool compress) {
  // libzip deletes an archive that has no members, so that one is written here.
  if (arrays.empty()) return file.write(std::string("PK\5\6").append(18, '\0'));

  std::deque<NpyContent> contents;
  Destination destination{file.stream()};
  Archive archive = create_archive(destination);
  for (const auto& [name, a] : arrays) {
    const std::string label = fmt::format("{}, array {}", file.label(), excerpt(name));
    const std::string member = name + std::string(member_suffix);
    if (member.find('\0') != std::string::npos || member.size() > UINT16_MAX) {
      fail("{}: a name in a zip archive has no NUL and at most {} bytes", label, UINT16_MAX);
    }
    NpyContent& content = contents.emplace_back(npy_content(label, a));
    content.rows = content.rows.contiguous();
    if (!add_member(archive.get(), member, content, compress)) {
      fail<IoError>("{}: cannot add it: {}", label, zip_strerror(archive.get()));
    }
  }
  if (zip_close(archive.get()) != 0) {
    fail<IoError>("{}: cannot write it: {}", file.label(), zip_strerror(archive.get()));
  }
  static_cast<void>(archive.release());  // zip_close has freed it
}

}  // namespace nd::io
