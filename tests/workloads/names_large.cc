// Never run: it makes the compiler write a great deal of heavily inlined template code.
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <regex>
#include <sstream>
#include <unordered_map>

template <typename Key, typename Value> static size_t tally(const std::vector<Key> &keys)
{
	std::map<Key, Value> ordered;
	std::unordered_map<Key, std::vector<Value>> hashed;
	std::vector<Key> sorted = keys;

	std::stable_sort(sorted.begin(), sorted.end(), [](auto &a, auto &b) { return b < a; });
	for (const Key &key : sorted)
		hashed[key].push_back(ordered[key]++);
	return ordered.size() + hashed.size();
}

int main(int argc, char **argv)
{
	std::vector<std::string> words(argv, argv + argc);
	std::vector<long> numbers(argc, argc);
	std::function<bool(const std::string &)> matches = [&](const std::string &word) {
		return std::regex_search(word, std::regex(words.back()));
	};
	std::ostringstream out;

	out << std::count_if(words.begin(), words.end(), matches) << tally<std::string, int>(words)
	    << tally<long, double>(numbers);
	std::cout << out.str() << '\n';
}
