#include <nd/runtime/memory.h>

#include "support/folder.h"

namespace nd::test {
namespace {

using namespace std::string_literals;
using Npy = InFolder;
using Idx = InFolder;
using Npz = InFolder;
using Safetensors = InFolder;
using Formats = InFolder;

std::string npy(const std::string& header, const std::string& data, char version = 1) {
  const auto length = raw({static_cast<std::uint32_t>(header.size())});
  return "\x93NUMPY"s + version + '\0' + length.substr(0, version == 1 ? 2 : 4) + header + data;
}

std::string dictionary(const std::string& descr, const std::string& shape,
                       const std::string& is_fortran = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + is_fortran + ", 'shape': " + shape +
         ", }\n";
}

std::string safetensors(const std::string& header, const std::string& data) {
  return raw<std::uint64_t>({header.size()}) + header + data;
}

std::string from_hex(const std::string& digits) {
  std::string bytes;
  for (std::size_t i = 0; i < digits.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(digits.substr(i, 2), nullptr, 16));
  }
  return bytes;
}

std::vector<NDArray> layouts(DType dtype) {
  const NDArray a = arange(24).astype(dtype).reshape({2, 3, 4});
  return {a,
          a.t(),
          a.permute({1, 0, 2}),
          a(all, range(2, 0, -1), range(0, 4, 2)),
          a(0, 1).broadcast_to({3, 4}),
          a(1, 1, 1),
          a(0, range(1, 1)),
          a(0, 1, range(3, 4))};
}

TEST_F(Formats, EveryDtypeAndLayoutComesBack) {
  for (const DType dtype : all_dtypes) {
    ArrayMap arrays;
    for (const NDArray& a : layouts(dtype)) arrays["layout " + std::to_string(arrays.size())] = a;
    for (const std::string name : {"a.safetensors", "a.npz"}) {
      if (dtype == bf16 && name == "a.npz") continue;
      save_all(path(name), arrays, {.compress = name == "a.npz" && is_floating(dtype)});
      const ArrayMap back = load_all(path(name));
      ASSERT_EQ(back.size(), arrays.size());
      for (const auto& [key, a] : arrays) {
        EXPECT_EQ(back.at(key).dtype(), dtype);
        EXPECT_TRUE(matches(back.at(key), a)) << name << ' ' << dtype << ' ' << key;
      }
    }
  }
  for (const std::string name : {"a.npy", "a.NPY.gz", "a.idx", "a.idx.gz"}) {
    for (const NDArray& a : layouts(i16)) {
      save(path(name), a);
      EXPECT_TRUE(matches(load(path(name)), a)) << name << a.strides();
    }
  }
}

TEST_F(Formats, LargeViewsAreWrittenInBlocks) {
  const NDArray a =
      arange(1500 * 1501).reshape({1, 1500, 1501}).swap_axes(1, 2)(all, range(1, none));
  for (const std::string name : {"a.npy", "a.idx", "a.safetensors"}) {
    save(path(name), a);
    const NDArray back = load(path(name));
    ASSERT_EQ(back.shape(), a.shape());
    EXPECT_EQ(std::memcmp(back.raw_data(), a.contiguous().raw_data(), a.size() * 4), 0) << name;
  }
}

TEST_F(Formats, EveryCutOffFileIsRefusedByName) {
  for (const std::string name :
       {"a.npy", "a.npy.gz", "a.idx", "a.idx.gz", "a.npz", "a.safetensors", "a.csv.gz"}) {
    save(path(name), arange(5));
    const std::string whole = content(name);
    for (std::size_t length = 0; length < whole.size(); ++length) {
      EXPECT_TRUE(load_refuses(name, whole.substr(0, length), name)) << length;
    }
  }
}

TEST_F(Formats, HugeClaimsAreRefusedBeforeAllocating) {
  const std::int64_t allocations = pool_stats().allocations;
  EXPECT_TRUE(load_refuses("a.npy", npy(dictionary("'<f8'", "(1000000, 1000)"), "x"),
                           "needs 8000000000 bytes"));
  EXPECT_TRUE(load_refuses("a.npy", npy(dictionary("'<f8'", "(4294967296, 4294967296)"), ""),
                           "no file can hold"));
  EXPECT_TRUE(load_refuses("a", "\0\0\x08\x01\xFF\xFF\xFF\xFF"s, "needs 4294967295 bytes"));
  EXPECT_TRUE(load_refuses(
      "a",
      safetensors(R"({"a":{"dtype":"U8","shape":[9000000000],"data_offsets":[0,9000000000]}})",
                  "x"),
      "needs 9000000000 bytes"));
  EXPECT_EQ(pool_stats().allocations, allocations);
}

TEST_F(Formats, MappedArraysAreReadOnlyAndOutliveTheFile) {
  const NDArray a = arange(6).reshape({2, 3}).t();
  for (const std::string name : {"a.npy", "a.safetensors"}) {
    save(path(name), a);
    NDArray mapped = load(path(name), {.mmap = true});
    EXPECT_TRUE(refuses<ValueError>([&] { return mapped.assign(0); }, "read-only"));
    save(path(name), mapped(0));
    EXPECT_TRUE(matches(mapped, a));
  }
  const std::string misaligned = npy(dictionary("'<i4'", "(1,)") + " ", raw({7}));
  EXPECT_TRUE(holds(load(file("b.npy", misaligned), {.mmap = true}), {7}));
}

TEST_F(Formats, WhatIsNotOursIsNamed) {
  EXPECT_TRUE(refuses<IoError>([&] { return load(path("missing")); }, "missing': cannot open it"));
  EXPECT_TRUE(refuses<IoError>([&] { return load(path("")); }, "folder"));
  EXPECT_TRUE(load_refuses("images.gz", "Not Found\n", "without a row of numbers"));
  EXPECT_TRUE(load_refuses("a.pkl", "\x80\x04\x95......", "pickle"));
  EXPECT_TRUE(load_refuses("a.png", "\x89PNG\r\n\x1A\n\0\0\0\r"s, "neither"));
  EXPECT_TRUE(refuses<IoError>([&] { save(path("a.bin"), ones({1})); }, "must end in"));
  EXPECT_TRUE(refuses<DTypeError>([&] { save(path("a.npy"), ones({1}, bf16)); }, "bf16"));
  EXPECT_TRUE(refuses<DTypeError>([&] { save(path("a.npz"), ones({1}, bf16)); }, "save: '"));
  EXPECT_TRUE(refuses<DTypeError>([&] { save(path("a.idx"), ones({1}, i64)); }, "i64"));
}

TEST_F(Npy, FortranOrder) {
  const std::string bytes = npy(dictionary("'<i4'", "(3, 2)", "True"), raw({0, 1, 2, 3, 4, 5}));
  EXPECT_TRUE(matches(load(file("a.npy", bytes)), array({{0, 3}, {1, 4}, {2, 5}})));
}

TEST_F(Npy, VersionsAndLongHeaders) {
  const std::string header = dictionary("'<i4'", "(3L,)") + std::string(300, ' ');
  for (const char version : {1, 2, 3}) {
    EXPECT_TRUE(holds(load(file("a.npy", npy(header, raw({0, 1, 2}), version))), {0, 1, 2}));
  }
  EXPECT_TRUE(load_refuses("a.npy", npy(header, raw({0, 1, 2}), 4), "version 4.0"));
}

TEST_F(Npy, RankZeroEmptyAndOneElementStayDistinct) {
  for (const auto& [text, shape] :
       {std::pair("()", Shape{}), {"(0, 3)", Shape{0, 3}}, {"(1,)", Shape{1}}}) {
    const std::string data = element_count(shape) == 0 ? "" : raw({7});
    const NDArray a = load(file("a.npy", npy(dictionary("'<i4'", text), data)));
    EXPECT_TRUE(matches(a, full(shape, 7)));
    save(path("b.npy"), a);
    const std::string start = "{'descr': '<i4', 'fortran_order': False, 'shape': "s + text + ", }";
    EXPECT_EQ(content("b.npy"), npy(start + std::string(117 - start.size(), ' ') + '\n', data));
  }
}

TEST_F(Npy, BigEndianAndLooseBools) {
  EXPECT_TRUE(holds(load(file("a", npy(dictionary("'>f4'", "(1,)"), "\x3F\xC0\0\0"s))), {1.5}));
  EXPECT_TRUE(holds(load(file("a", npy(dictionary("'>i8'", "()"), "\0\0\0\0\0\0\1\2"s))), {258}));
  EXPECT_TRUE(holds(load(file("a", npy(dictionary("'|b1'", "(3,)"), "\0\1\xFF"s))), {0, 1, 1}));
}

TEST_F(Npy, BadHeaders) {
  for (const auto& [header, words] : std::vector<std::pair<std::string, std::string>>{
           {dictionary("'|O'", "(1,)"), "pickled"},
           {dictionary("'<c8'", "(1,)"), "'<c8' is not supported"},
           {dictionary("[('x', '<f4')]", "(1,)"), "structured"},
           {dictionary("'<i4'", "(-1,)"), "expected an extent"},
           {dictionary("'<i4'", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)"), "more than 16 axes"},
           {dictionary("'<i2'", "(1,)"), "more data"},
           {"{'descr': '<i4', 'shape': (1,)}", "must have"},
           {"{'shape': (1,), 'shape': (1,)}", "repeated"}}) {
    EXPECT_TRUE(load_refuses("a.npy", npy(header, raw({7})), words));
  }
}

TEST_F(Idx, IsBigEndian) {
  const std::string bytes = "\0\0\x0B\x02\0\0\0\x01\0\0\0\x02\x01\x02\xFF\xFE"s;
  const NDArray a = load(file("labels-idx2-short", bytes));
  EXPECT_TRUE(matches(a, array({{258, -2}})));
  save(path("a.idx"), a);
  EXPECT_EQ(content("a.idx"), bytes);
}

TEST_F(Idx, AWrongGzipChecksumIsRefused) {
  save(path("a.idx.gz"), arange(100));
  std::string bytes = content("a.idx.gz");
  bytes[bytes.size() - 6] ^= 1;
  EXPECT_TRUE(load_refuses("a.idx.gz", bytes, "damaged"));
}

// np.savez and np.savez_compressed of a=arange(3). Their local headers are zip64.
const std::string numpy_stored = from_hex(
    "504b03042d000000000000002100f74012eaffffffffffffffff05001400612e6e7079010010009800000000"
    "0000009800000000000000934e554d5059010076007b276465736372273a20273c6938272c2027666f727472"
    "616e5f6f72646572273a2046616c73652c20277368617065273a2028332c292c207d20202020202020202020"
    "2020202020202020202020202020202020202020202020202020202020202020202020202020202020202020"
    "2020202020200a000000000000000001000000000000000200000000000000504b01022d032d000000000000"
    "002100f74012ea9800000098000000050000000000000000000000800100000000612e6e7079504b05060000"
    "00000100010033000000cf0000000000");
const std::string numpy_deflated = from_hex(
    "504b03042d000000080000002100f74012eaffffffffffffffff05001400612e6e7079010010009800000000"
    "0000004c000000000000009bec17ea1b10c9c850c650ad9e925a9c5ca46ea5a06e9369a1aea3a09e965f5452"
    "9498179f5f94920a12774bcc294e058a17672416a402f91ac63a9a3a0ab50a14002e06286084d24c501a0050"
    "4b01022d032d000000080000002100f74012ea4c000000980000000500000000000000000000008001000000"
    "00612e6e7079504b0506000000000100010033000000830000000000");

TEST_F(Npz, ReadsWhatNumPyWrites) {
  for (const std::string& bytes : {numpy_stored, numpy_deflated}) {
    EXPECT_TRUE(holds(load_all(file("a.npz", bytes)).at("a"), {0, 1, 2}));
  }
}

TEST_F(Npz, AChangedByteIsRefused) {
  std::string bytes = numpy_stored;
  bytes[bytes.find("PK\1\2") - 1] ^= 1;
  EXPECT_TRUE(load_refuses("a.npz", bytes, "CRC"));
}

TEST_F(Npz, NoneOrSeveralArrays) {
  save_all(path("a.npz"), {});
  EXPECT_TRUE(load_all(path("a.npz")).empty());
  save_all(path("a.npz"), {{"layer/größe", ones({2})}, {"", zeros({1})}});
  EXPECT_TRUE(holds(load_all(path("a.npz")).at("layer/größe"), {1, 1}));
  EXPECT_TRUE(refuses<IoError>([&] { return load(path("a.npz")); }, "2 arrays"));
}

TEST_F(Safetensors, ReadsInTheOrderOfTheOffsets) {
  const std::string header = R"({"a":{"dtype":"BF16","shape":[1],"data_offsets":[4,6]},)"
                             R"("__metadata__":{"format":"pt"},)"
                             R"("b":{"data_offsets":[0,4],"shape":[],"dtype":"F32"}} )";
  const ArrayMap arrays = load_all(file("model", safetensors(header, raw({2.5F}) + "\xC0\x3F")));
  EXPECT_TRUE(holds(arrays.at("a"), {1.5}));
  EXPECT_TRUE(matches(arrays.at("b"), scalar(2.5F)));
  EXPECT_EQ(load_metadata(path("model")), (Metadata{{"format", "pt"}}));
}

TEST_F(Safetensors, NamesAndMetadataStayText) {
  const Metadata metadata{{"config", "a = \"b\"\n{\\"}, {"", "é"}};
  save_all(path("a.safetensors"), {{"\"},{", ones({1})}}, {.metadata = metadata});
  EXPECT_EQ(load_metadata(path("a.safetensors")), metadata);
  EXPECT_TRUE(load_all(path("a.safetensors")).contains("\"},{"));
  EXPECT_TRUE(refuses([&] { save_all(path("a.safetensors"), {{"\xFF", ones({1})}}); }, "UTF-8"));
  EXPECT_TRUE(refuses(
      [&] {
        save_all(path("a.safetensors"), {{"__metadata__", ones({1})}});
      },
      "named"));
  EXPECT_TRUE(refuses([&] { save_all(path("a.npz"), {}, {.metadata = metadata}); }, "no metadata"));
}

TEST_F(Safetensors, InconsistentHeaders) {
  const std::string a = R"("a":{"dtype":"U8","shape":[2],"data_offsets":[0,2]})";
  for (const auto& [entries, words] : std::vector<std::pair<std::string, std::string>>{
           {a + "," + a, "'a' twice"},
           {a + R"(,"b":{"dtype":"U8","shape":[3],"data_offsets":[1,4]})", "overlap"},
           {a + R"(,"b":{"dtype":"U8","shape":[1],"data_offsets":[3,4]})", "gaps"},
           {a, "more data"},
           {R"("a":{"dtype":"F32","shape":[2],"data_offsets":[0,4]})", "takes 8 bytes"},
           {R"("a":{"dtype":"F8_E4M3","shape":[4],"data_offsets":[0,4]})", "'F8_E4M3' of 'a'"},
           {R"("a":{"dtype":"U8","shape":[-4],"data_offsets":[0,4]})", "'shape' of 'a'"},
           {R"("a":{"dtype":"U8","shape":[4]})", "data_offsets"},
           {R"("__metadata__":{"epoch":3})", "'epoch'"},
           {R"("a":{"shape":)" + std::string(100000, '['), "unexpected"},
           {"\"a", "not valid JSON"}}) {
    EXPECT_TRUE(load_refuses("a", safetensors("{" + entries + "}", "1234"), words));
  }
}

}  // namespace
}  // namespace nd::test
